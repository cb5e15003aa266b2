use std::path::{Path, PathBuf};

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::old_and_new;
use crate::editing::{Document, with_line};
use crate::{Diff, State};

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

arguments! {
    /// Sets a kernel parameter, now and at every boot.
    ///
    /// A value that the kernel refuses is not written to the file. The tests set only
    /// parameters below `net`, as a lab host shares all others with the machine.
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

    /// In a name with dots, a slash stands for a dot, as in `net.ipv4.conf.eth0/10.rp_filter`.
    fn relative_path(&self) -> String {
        if self.name.chars().find(|c| "./".contains(*c)) == Some('/') {
            return self.name.to_string();
        }
        Vec::from_iter(self.name.split('.').map(|part| part.replace('/', "."))).join("/")
    }

    fn is_wanted(&self, value: &str) -> bool {
        value.split_whitespace().eq(self.value.split_whitespace())
    }
}

impl State for Present {
    const NAME: &'static str = "sysctl.present";
    type Supplied = ();
    /// With the kernel's value.
    type Observed = (Document, String);

    fn validate(&self) -> Validation {
        let is_plain = self.relative_path().split('/').all(|part| !["", ".", ".."].contains(&part));
        ensure(is_plain && !self.name.contains('='), "name", "`name` is not a kernel parameter")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let live = host.setting(&self.subject(), || {
            let unknown = || Failure::missing(format!("the kernel has no parameter {}", self.name));
            let value = host.read_file(&Path::new("/proc/sys").join(self.relative_path()))?;
            Ok(String::from_utf8_lossy(&value.ok_or_else(unknown)?).trim().to_owned())
        })?;
        let config = match &self.config {
            Some(config) => config,
            None if host.runs_systemd()? => Path::new("/etc/sysctl.d/99-salt.conf"),
            None => Path::new("/etc/sysctl.conf"),
        };
        Ok((Document::with_parents(config, host)?, live))
    }

    fn diff(&self, (file, live): Self::Observed) -> Result<Diff> {
        let Self { name, value, .. } = self;
        let mut diff = Diff::unchanged(format!("{name} is {value}"));
        if !self.is_wanted(&live) {
            // Some versions of sysctl exit with 0 when the kernel refuses a value.
            let write = Command::new("tee").arg(Path::new("/proc/sys").join(self.relative_path()));
            let write =
                Action::assign(self.subject(), value.0.clone(), write.stdin(format!("{value}\n")));
            let changes = Map::new().with(&name.0, old_and_new(live, &value.0));
            diff = Diff::change(format!("set {name} to {value}"), changes, vec![write]);
        }
        let old = if file.exists() { file.text_or_nothing() } else { NEW_FILE };
        let new = with_line(old, &format!("{name} = {value}"), |line| {
            let (key, value) = line.split_once('=')?;
            (key.trim() == name.0).then(|| self.is_wanted(value))
        });
        Ok(diff.and(file.rewrite(&new)?))
    }
}
