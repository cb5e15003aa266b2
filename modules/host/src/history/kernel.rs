//! The running kernel's parameters and modules. What holds at boot is in ordinary files.

use std::path::Path;

use serde_json::Value;

use super::kinds::{Back, Changed, Impact, Kind, Way, gone};
use crate::files::LastLink;
use crate::process::Command;
use crate::{Action, Observer, Result};

/// Setting one of a pair turns the other to 0, which the kernel may refuse as a value.
const PAIRS: [[&str; 2]; 3] = [
    ["vm/dirty_bytes", "vm/dirty_ratio"],
    ["vm/dirty_background_bytes", "vm/dirty_background_ratio"],
    ["vm/overcommit_kbytes", "vm/overcommit_ratio"],
];

pub struct Parameter;
pub struct Module;

fn partner(name: &str) -> Option<&'static str> {
    PAIRS.iter().find(|pair| pair.contains(&name))?.iter().copied().find(|it| *it != name)
}

pub fn impact(name: &str, host: &Observer<'_>) -> Result<Impact> {
    if !Parameter.look(name, host)?.is_string() {
        return Ok(Impact::lasting(format!(
            "set {}, which cannot be read",
            Parameter.describe(name)
        )));
    }
    Ok(Impact::on(&Parameter, std::iter::once(name).chain(partner(name))))
}

impl Kind for Parameter {
    fn name(&self) -> &'static str {
        "sysctl"
    }

    fn describe(&self, name: &str) -> String {
        let parts = Vec::from_iter(name.split('/').map(|part| part.replace('.', "/")));
        format!("sysctl {}", parts.join("."))
    }

    /// A parameter goes with its module or its interface.
    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        host.setting(&self.describe(name), || {
            let path = Path::new("/proc/sys").join(name);
            let is_readable =
                host.entry(&path, LastLink::Follow)?.is_some_and(|it| it.mode & 0o444 != 0);
            let bytes = is_readable.then(|| host.read_file(&path).ok().flatten()).flatten();
            Ok(bytes.map_or_else(gone, |it| String::from_utf8_lossy(&it).trim().into()))
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        for Back { name, was, now } in all {
            let follows = |it: &Back| Some(&*it.name) == partner(name) && it.was != "0";
            let Some(value) = was.as_str().filter(|_| was != "0" || !all.iter().any(follows))
            else {
                continue;
            };
            if *now == gone() {
                // An earlier move of a dry run may load its module.
                host.attempt.note_absence();
                way.left.push(format!("the kernel no longer has {}", self.describe(name)));
                continue;
            }
            let write = Command::new("tee").arg(Path::new("/proc/sys").join(name));
            let action =
                Action::assign(self.describe(name), was.clone(), write.stdin(format!("{value}\n")));
            way.actions.push(action.changing(Changed::Parameter(name.clone())));
            way.changes.push((self.describe(name), "restore its value".into()));
        }
        Ok(())
    }
}

impl Kind for Module {
    fn name(&self) -> &'static str {
        "kernel module"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        host.setting(&self.describe(name), || {
            let ask = |command: Command| host.probe(&command).map(|it| it.stdout_text());
            // The last step names the module itself, even if `name` is an alias.
            let steps = ask(Command::system("modprobe").args(["--show-depends", "--", name]))?;
            let file = steps.lines().last().and_then(|it| it.rsplit('/').next()?.split_once(".ko"));
            let real = file.map_or(name, |it| it.0).replace('-', "_");
            let loaded = ask(Command::system("lsmod"))?;
            Ok(loaded.lines().any(|it| it.split_whitespace().next() == Some(&real)).into())
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, _: &Observer<'_>) -> Result<()> {
        for Back { name, was, .. } in all {
            let unloads = was != true;
            let command = Command::system("modprobe").args(unloads.then_some("--remove"));
            let action = Action::assign_with_effects(
                self.describe(name),
                was.clone(),
                command.args(["--", name]),
            );
            way.actions.push(action.changing(Changed::Module(name.clone())));
            way.changes.push((self.describe(name), if unloads { "unload" } else { "load" }.into()));
            way.destructive |= unloads;
        }
        Ok(())
    }

    fn drifts(&self) -> bool {
        false
    }
}
