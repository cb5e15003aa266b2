use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::value::is_same;
use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::old_and_new;
use crate::editing::{Document, with_line};
use crate::{Diff, State};

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

arguments! {
    /// Sets a kernel parameter, now and at every boot.
    ///
    /// A value that the kernel refuses is not written to the file. A parameter that cannot be
    /// read, such as `net.ipv4.route.flush`, is set when its line in the file changes.
    ///
    /// ```yaml
    /// net.ipv4.ip_forward:
    ///   sysctl.present:
    ///     - value: 1
    /// ```
    pub struct Present {
        /// The parameter.
        name: Word,
        /// Its value.
        value: Line,
        /// The file. By default /etc/sysctl.d/99-salt.conf, or /etc/sysctl.conf without systemd.
        config: Option<PathBuf>,
    }
}

impl Present {
    fn subject(&self) -> String {
        format!("sysctl {}", self.name)
    }

    /// The kernel's value, or `None` if it can only be written.
    fn live(&self, host: &Observer<'_>) -> Result<Option<String>> {
        let path = Path::new("/proc/sys").join(relative_path(&self.name));
        let unknown = || Failure::missing(format!("the kernel has no parameter {}", self.name));
        if host.entry(&path, LastLink::Follow)?.ok_or_else(unknown)?.mode & 0o444 == 0 {
            return Ok(None);
        }
        let value = match host.read_file(&path) {
            // It cannot be read until it is set.
            Err(_) if path.ends_with("stable_secret") => Vec::new(),
            read => read?.ok_or_else(unknown)?,
        };
        Ok(Some(String::from_utf8_lossy(&value).trim().to_owned()))
    }
}

/// In a name with dots, a slash stands for a dot, as in `net.ipv4.conf.eth0/10.rp_filter`.
fn relative_path(name: &str) -> String {
    if name.chars().find(|c| "./".contains(*c)) == Some('/') {
        return name.to_owned();
    }
    Vec::from_iter(name.split('.').map(|part| part.replace('/', "."))).join("/")
}

impl State for Present {
    const NAME: &'static str = "sysctl.present";
    type Supplied = ();
    /// With the kernel's value.
    type Observed = (Document, Option<String>);

    fn validate(&self) -> Validation {
        let is_plain =
            relative_path(&self.name).split('/').all(|part| !["", ".", ".."].contains(&part));
        ensure(is_plain && !self.name.contains('='), "name", "`name` is not a kernel parameter")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let live = host.setting(&self.subject(), || self.live(host))?;
        let config = match &self.config {
            Some(config) => config,
            None if host.runs_systemd()? => Path::new("/etc/sysctl.d/99-salt.conf"),
            None => Path::new("/etc/sysctl.conf"),
        };
        Ok((Document::with_parents(config, host)?, live))
    }

    fn diff(&self, (file, live): Self::Observed) -> Result<Diff> {
        let Self { name, value, .. } = self;
        let path = relative_path(name);
        let old = if file.exists() { file.text_or_nothing() } else { NEW_FILE };
        let new = with_line(old, &format!("{name} = {value}"), |line| {
            let (key, own) = line.split_once('=')?;
            // A leading dash only says that a failure is to be ignored.
            let is_ours = relative_path(key.trim().trim_start_matches('-')) == path;
            is_ours.then(|| own.split_whitespace().eq(value.split_whitespace()))
        });
        let mut diff = Diff::unchanged(format!("{name} is {value}"));
        if !live.as_ref().map_or(new == old, |live| is_same(&path, value, live)) {
            // Some versions of sysctl exit with 0 when the kernel refuses a value.
            let write = Command::new("tee").arg(Path::new("/proc/sys").join(&path));
            let planned = live.as_ref().map(|_| value.0.clone());
            let write = Action::assign(self.subject(), planned, write.stdin(format!("{value}\n")))
                .changing(Changed::Parameter(path));
            let changes = Map::new().with(&name.0, old_and_new(live.unwrap_or_default(), &value.0));
            diff = Diff::change(format!("set {name} to {value}"), changes, vec![write]);
        }
        Ok(diff.and(file.rewrite(&new)?))
    }
}
