//! `kmod.*`

pub mod absent;
pub mod present;

use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::Diff;
use crate::arguments::{Validation, Word, ensure};
use crate::editing::Document;

arguments! {
    pub struct Modules {
        /// The module, unless `mods` is given.
        name: String,
        /// Several modules.
        mods: Vec<Word>,
        /// Also edits the list of modules that are loaded at boot.
        persist: bool = false,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Loaded,
    BuiltIn,
    Available,
    Unknown,
}

pub struct Observed {
    modules: Vec<(String, Presence)>,
    /// Only with `persist`.
    boot_list: Option<Document>,
}

impl Modules {
    fn names(&self) -> Vec<&str> {
        if self.mods.is_empty() {
            vec![&self.name]
        } else {
            self.mods.iter().map(|it| &**it).collect()
        }
    }

    fn validate(&self) -> Validation {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let is_name = |it: &&str| it.starts_with(char::is_alphanumeric) && it.chars().all(is_plain);
        ensure(
            self.names().iter().all(is_name),
            "name",
            "a module's name has only letters, digits, _ and -",
        )
    }

    fn observe(&self, host: &Observer<'_>) -> Result<Observed> {
        let look = |name: &str| {
            Ok((name.to_owned(), host.setting(&subject(name), || presence(name, host))?))
        };
        let list = if host.runs_systemd()? {
            "/etc/modules-load.d/salt_managed.conf"
        } else {
            "/etc/modules"
        };
        Ok(Observed {
            modules: self.names().into_iter().map(look).collect::<Result<_>>()?,
            boot_list: self.persist.then(|| Document::with_parents(list, host)).transpose()?,
        })
    }
}

fn subject(name: &str) -> String {
    format!("kernel module {}", name.replace('-', "_"))
}

/// Whether a line of `lsmod`, or of a list for the boot, is about the module.
fn is_about(line: &str, name: &str) -> bool {
    line.split_whitespace().next().is_some_and(|first| subject(first) == subject(name))
}

fn presence(name: &str, host: &Observer<'_>) -> Result<Presence> {
    let loaded = host.probe(&Command::system("lsmod"))?.stdout_text();
    let steps = host.probe(&Command::system("modprobe").args(["--show-depends", "--", name]))?;
    // The last step names the module itself, even if `name` is an alias.
    let last = steps.stdout_text().lines().last().unwrap_or_default().to_owned();
    let file = last.rsplit('/').next().and_then(|file| file.split_once(".ko"));
    let real_name = file.map_or(name, |(stem, _)| stem);
    Ok(match () {
        () if loaded.lines().any(|line| is_about(line, real_name)) => Presence::Loaded,
        () if last.starts_with("builtin ") => Presence::BuiltIn,
        () if steps.success() => Presence::Available,
        () => Presence::Unknown,
    })
}

impl Observed {
    /// Loads or unloads the modules that are not yet as wanted.
    fn switch(&self, load: bool) -> Result<Diff> {
        let (verb, done) = if load { ("load", "loaded") } else { ("unload", "unloaded") };
        let names = Vec::from_iter(self.modules.iter().map(|(name, _)| name.as_str()));
        let mut diff = Diff::unchanged(format!("{done}: {}", names.join(", ")));
        for (name, presence) in &self.modules {
            let after = match (presence, load) {
                (Presence::Available, true) => Presence::Loaded,
                (Presence::Loaded, false) => Presence::Available,
                (Presence::Unknown, true) => {
                    return Err(Failure::missing(format!("the kernel has no module {name}")));
                }
                (Presence::BuiltIn, false) => {
                    return Err(Failure::new(format!("{name} is built into the kernel")));
                }
                _ => continue,
            };
            let modprobe =
                Command::system("modprobe").args((!load).then_some("--remove")).args(["--", name]);
            let action = Action::assign_with_effects(subject(name), after, modprobe)
                .changing(Changed::Module(name.clone()));
            let step =
                Diff::change(format!("{verb} {name}"), Map::new().with(name, done), vec![action]);
            diff = diff.and(Diff { destructive: !load, ..step });
        }
        Ok(diff)
    }
}
