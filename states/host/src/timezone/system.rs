use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, FileAction, Kind, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Validation, Word, ensure};
use crate::changes::{old_and_new, shown};
use crate::editing::Document;
use crate::{Diff, State};

const ZONES: &str = "/usr/share/zoneinfo";

arguments! {
    /// Sets the host's time zone.
    ///
    /// ```yaml
    /// Europe/Berlin:
    ///   timezone.system
    /// ```
    pub struct System {
        /// The zone.
        name: Word,
        /// If false, the hardware clock is taken to keep local time. It is not set.
        utc: bool = true,
    }
}

pub struct Observed {
    localtime: Located,
    /// Debian's record of the zone's name.
    timezone: Document,
    adjtime: Document,
}

impl System {
    fn zone_file(&self) -> PathBuf {
        Path::new(ZONES).join(&self.name.0)
    }

    fn link(&self, localtime: Located) -> Diff {
        let old = match localtime.kind() {
            Some(Kind::Link(to)) => shown(to).split_once("zoneinfo/").map(|(_, it)| it.to_owned()),
            _ => None,
        };
        if old.as_ref() == Some(&self.name.0) {
            return Diff::unchanged(format!("the time zone is {}", self.name));
        }
        let (path, target) = (localtime.path, self.zone_file());
        let link = FileAction::Link { path, target, access: Access::default() };
        let changes = Map::new().with("timezone", old_and_new(old, &self.name.0));
        Diff::change(format!("set the time zone to {}", self.name), changes, vec![link.into()])
    }

    /// The third line says what the clock keeps. Without one, that is UTC.
    fn clock(&self, adjtime: Document) -> Result<Diff> {
        let mut lines = adjtime.text_or_nothing().lines();
        let (drift, calibrated) = (lines.next().unwrap_or("0.0 0 0"), lines.next().unwrap_or("0"));
        if (lines.next() != Some("LOCAL")) == self.utc {
            return Ok(Diff::default());
        }
        let text = format!("{drift}\n{calibrated}\n{}\n", if self.utc { "UTC" } else { "LOCAL" });
        adjtime.rewrite(&text)
    }
}

impl State for System {
    const NAME: &'static str = "timezone.system";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let is_plain = !self.name.starts_with('/') && !self.name.contains('.');
        ensure(is_plain, "name", "`name` must be a zone such as Europe/Berlin")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        if host.entry(&self.zone_file(), LastLink::Follow)?.is_none_or(|it| it.kind != Kind::File) {
            return Err(Failure::missing(format!("there is no zone {} in {ZONES}", self.name)));
        }
        Ok(Observed {
            localtime: host.locate(Path::new("/etc/localtime"), LastLink::Keep)?,
            timezone: Document::with_parents("/etc/timezone", host)?,
            adjtime: Document::with_parents("/etc/adjtime", host)?,
        })
    }

    fn diff(&self, Observed { localtime, timezone, adjtime }: Observed) -> Result<Diff> {
        let mut diff = self.link(localtime);
        if timezone.exists() {
            diff = diff.and(timezone.rewrite(&format!("{}\n", self.name))?);
        }
        Ok(diff.and(self.clock(adjtime)?))
    }
}
