use std::path::PathBuf;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::WrittenFile;
use super::attributes::{Attributes, Change};
use crate::arguments::{FileMode, Validation, at_most_one};
use crate::changes::shown;
use crate::editing::{Backup, Showing, Update, WholeFile};
use crate::sources::{Encoding, InlineContents, Source, SourceHash, Sources, Templating};
use crate::{Controller, Diff, State};

arguments! {
    /// Gives a file its contents, owner and mode.
    ///
    /// The file is replaced atomically, and keeps the owner, mode and extended attributes that
    /// the state does not set. With no source and no contents, a new file is empty and an
    /// existing one keeps its contents.
    ///
    /// ```yaml
    /// /etc/sudoers.d/ops:
    ///   file.managed:
    ///     - contents: '%ops ALL=(ALL) ALL'
    ///     - mode: '0440'
    ///     - check_cmd: visudo -cf
    /// ```
    pub struct Managed {
        /// The file's absolute path.
        name: PathBuf,
        /// The file to copy. Of a list, the first that exists is used.
        source: Vec<Source>,
        inline: InlineContents,
        templating: Templating,
        /// The permissions. `keep` takes those of the source.
        mode: Option<FileMode>,
        file: WholeFile,
        /// If false, a file that exists keeps its contents.
        replace: bool = true,
        /// If false, a link at `name` is replaced, instead of the file it points to.
        follow_symlinks: bool = true,
        hash: SourceHash,
        /// The file's attributes, as `chattr` names them: `i` makes it immutable. Others are
        /// removed. An immutable file is opened for a change, and closed again.
        attrs: Option<Attributes>,
        /// How `contents` are written. As in Salt, a `source` keeps its own bytes.
        encoding: Option<Encoding>,
    }
}

impl Managed {
    fn template_variables(&self) -> Map {
        let mode = FileMode::bits(self.mode, None).map(|mode| format!("{mode:04o}"));
        Map::new()
            .with("name", shown(&self.name))
            .with("user", self.file.owner.user.clone())
            .with("group", self.file.owner.group.clone())
            .with("mode", mode)
    }

    fn sources(&self) -> Vec<Source> {
        self.source.iter().filter(|source| !source.url.is_empty()).cloned().collect()
    }

    fn showing(&self) -> Showing {
        let is_from_pillar = self.inline.given().contains(&("contents_pillar", true));
        if is_from_pillar { Showing::FROM_PILLAR } else { Showing::All }
    }

    /// Nothing, if it sets only the owner and mode.
    pub(super) fn written(&self, supplied: Sources) -> Vec<WrittenFile> {
        let sources = self.sources();
        if sources.is_empty() && supplied.is_empty() {
            return Vec::new();
        }
        let earlier = sources.iter().take(supplied.held.map_or(usize::MAX, |(place, _)| place));
        let on_host = earlier.filter_map(|source| match source.host_path() {
            Ok(Some(path)) => Some(path.to_owned()),
            // A download is left out if the file has its hash already.
            _ => (source.is_web() && supplied.held.is_none()).then(|| self.name.clone()),
        });
        let (path, held) = (self.name.clone(), supplied.held.map(|(_, blob)| blob));
        vec![WrittenFile { path, on_host: on_host.collect(), held }]
    }
}

impl State for Managed {
    const NAME: &'static str = "file.managed";
    type Supplied = Sources;
    type Observed = (Option<(Update, Option<Backup>)>, Option<Change>);

    fn validate(&self) -> Validation {
        for other in [
            ("source", !self.sources().is_empty()),
            ("mode: keep", self.mode == Some(FileMode::Keep)),
        ] {
            at_most_one(&[&[other], &self.inline.given()[..]].concat())?;
        }
        self.file.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        let sources = self.sources();
        let exists =
            || Sources::are_needless(&sources, "file.file_exists", &shown(&self.name), controller);
        let mut supplied = match self.inline.bytes(&self.templating, self.encoding, controller)? {
            Some(bytes) => Sources::of(controller.store(bytes)),
            None if sources.is_empty() => Sources::default(),
            None if !self.replace && exists() => Sources::default(),
            None => {
                let template = (&self.templating, &self.template_variables());
                Sources::supply_for(
                    Some(&self.name),
                    &sources,
                    &self.hash,
                    Some(template),
                    controller,
                )?
            }
        };
        let used = supplied.held.and_then(|(index, _)| sources.get(index));
        if let Some(source) = used.filter(|_| self.mode == Some(FileMode::Keep)) {
            supplied.held_mode = source.mode(controller)?;
        }
        if self.replace {
            supplied.expect(Some(&self.name), controller);
        }
        Ok(supplied)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        let last = if self.follow_symlinks { LastLink::Follow } else { LastLink::Keep };
        let target = host.locate(&self.name, last)?;
        let keeps_contents = sources.is_empty() || (!self.replace && target.entry.is_some());
        let attributes = self.attrs.as_ref().map(|it| it.observe(&target, host)).transpose()?;
        let file = self.file.observe(target, self.showing(), host, || {
            let found = (!keeps_contents).then(|| sources.find(host)).transpose()?;
            let mode = FileMode::bits(self.mode, found.as_ref().and_then(|found| found.mode));
            Ok((found.map(|found| found.contents), mode))
        })?;
        let attributes = attributes.filter(|_| file.is_some());
        Ok((file, attributes))
    }

    fn intent(&self, sources: &Sources, host: &Observer<'_>) -> Result<Map> {
        // A source on the host comes first, and may yet appear.
        let held = sources.held.filter(|_| sources.on_host.is_empty());
        self.file.intent(held.map(|(_, blob)| blob), self.showing(), host)
    }

    fn diff(&self, (file, attributes): Self::Observed) -> Result<Diff> {
        let diff = self.file.diff(&self.name, file)?;
        Ok(match attributes {
            Some(attributes) => attributes.around(diff),
            None => diff,
        })
    }
}
