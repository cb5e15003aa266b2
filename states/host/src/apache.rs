//! `apache_module.*`, `apache_conf.*` and `apache_site.*`, in Debian's layout.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, Value, arguments, wildcard};

use crate::arguments::{FileName, Validation, ensure};
use crate::{Diff, State};

const FOLDER: &str = "/etc/apache2";

/// One of the three things that Debian's Apache switches by links.
struct Kind {
    noun: &'static str,
    /// Starts the names of its two folders.
    folder: &'static str,
    /// Ends the names of its two tools.
    tool: &'static str,
    suffix: &'static str,
}

const MODULE: Kind = Kind { noun: "module", folder: "mods", tool: "mod", suffix: ".load" };
const CONF: Kind = Kind { noun: "conf", folder: "conf", tool: "conf", suffix: ".conf" };
const SITE: Kind = Kind { noun: "site", folder: "sites", tool: "site", suffix: ".conf" };

impl Kind {
    fn file(&self, name: &str, state: &str) -> PathBuf {
        Path::new(FOLDER).join(format!("{}-{state}/{name}{}", self.folder, self.suffix))
    }

    fn subject(&self, name: &str) -> String {
        format!("apache {} {name}", self.noun)
    }

    /// The names that have to be switched, each after those that it depends on.
    fn due(&self, name: &str, enable: bool, host: &Observer<'_>) -> Result<Vec<String>> {
        let mut due = Vec::new();
        let name = name.strip_suffix(self.suffix).unwrap_or(name);
        self.gather(name, enable, &mut Vec::new(), &mut due, host)?;
        Ok(due)
    }

    fn gather(
        &self,
        name: &str,
        enable: bool,
        seen: &mut Vec<String>,
        due: &mut Vec<String>,
        host: &Observer<'_>,
    ) -> Result<()> {
        let is_on =
            host.setting(&self.subject(name), || host.exists(&self.file(name, "enabled")))?;
        if is_on == enable || seen.iter().any(|it| it == name) {
            return Ok(());
        }
        seen.push(name.to_owned());
        if enable {
            let file = self.file(name, "available");
            let missing = || {
                Failure::missing(format!(
                    "Apache has no {} {name}: {} does not exist",
                    self.noun,
                    file.display()
                ))
            };
            let text = host.read_file(&file)?.ok_or_else(missing)?;
            let text = String::from_utf8_lossy(&text);
            let needs = text.lines().filter_map(|line| line.strip_prefix("# Depends:"));
            for needed in needs.flat_map(str::split_whitespace).filter(|_| self.noun == MODULE.noun)
            {
                self.gather(needed, enable, seen, due, host)?;
            }
        }
        due.push(name.to_owned());
        Ok(())
    }

    fn diff(&self, name: &str, enable: bool, due: Vec<String>) -> Diff {
        let (verb, tool) = if enable { ("enable", "a2en") } else { ("disable", "a2dis") };
        if due.is_empty() {
            return Diff::unchanged(format!("the {} {name} is {verb}d", self.noun));
        }
        let switch = |name: &String| {
            let command = Command::system(&format!("{tool}{}", self.tool)).args(["--quiet", name]);
            let action = Action::assign_with_effects(self.subject(name), enable, command);
            if enable { action } else { action.removing() }
        };
        let (old, new) =
            if enable { (Value::Null, name.into()) } else { (name.into(), Value::Null) };
        let mut changes = Map::new().with("old", old).with("new", new);
        if let [needed @ .., _] = &due[..]
            && !needed.is_empty()
        {
            changes.set("dependencies", needed.to_vec());
        }
        let comment = format!("{verb} the {} {}", self.noun, due.join(", "));
        Diff {
            destructive: !enable,
            ..Diff::change(comment, changes, due.iter().map(switch).collect())
        }
    }
}

macro_rules! switch {
    ($(#[doc = $doc:literal])* $state:ident, $function:literal, $kind:ident, $enable:literal) => {
        arguments! {
            $(#[doc = $doc])*
            pub struct $state {
                /// Its file's name, with or without the ending.
                name: FileName,
            }
        }

        impl State for $state {
            const NAME: &'static str = $function;
            type Supplied = ();
            type Observed = Vec<String>;

            fn validate(&self) -> Validation {
                let is_one = !wildcard::is_pattern(&self.name) && !self.name.contains(' ');
                ensure(is_one, "name", "`name` must be one name, without wildcards")
            }

            fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Vec<String>> {
                $kind.due(&self.name, $enable, host)
            }

            fn diff(&self, due: Vec<String>) -> Result<Diff> {
                Ok($kind.diff(&self.name, $enable, due))
            }
        }
    };
}

switch! {
    /// Enables a module of Apache, and those that it depends on, on Debian and Ubuntu.
    ///
    /// Apache loads it at its next restart, so let the service watch this state.
    ///
    /// ```yaml
    /// rewrite:
    ///   apache_module.enabled
    /// ```
    ModuleEnabled, "apache_module.enabled", MODULE, true
}

switch! {
    /// Disables a module of Apache, on Debian and Ubuntu. It fails if another depends on it.
    ///
    /// ```yaml
    /// status:
    ///   apache_module.disabled
    /// ```
    ModuleDisabled, "apache_module.disabled", MODULE, false
}

switch! {
    /// Enables a file in /etc/apache2/conf-available.
    ///
    /// ```yaml
    /// security:
    ///   apache_conf.enabled
    /// ```
    ConfEnabled, "apache_conf.enabled", CONF, true
}

switch! {
    /// Disables a file in /etc/apache2/conf-available.
    ///
    /// ```yaml
    /// serve-cgi-bin:
    ///   apache_conf.disabled
    /// ```
    ConfDisabled, "apache_conf.disabled", CONF, false
}

switch! {
    /// Enables a file in /etc/apache2/sites-available.
    ///
    /// ```yaml
    /// default-ssl:
    ///   apache_site.enabled
    /// ```
    SiteEnabled, "apache_site.enabled", SITE, true
}

switch! {
    /// Disables a file in /etc/apache2/sites-available.
    ///
    /// ```yaml
    /// 000-default:
    ///   apache_site.disabled
    /// ```
    SiteDisabled, "apache_site.disabled", SITE, false
}
