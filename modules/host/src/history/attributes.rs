//! The attributes that `chattr` sets.

use std::path::Path;

use saltmarsh_model::lossless;
use serde_json::Value;

use super::kinds::{Back, Changed, Impact, Kind, Way, gone};
use crate::process::Command;
use crate::{Action, Observer, Result};

const SETTABLE: &str = "aAcCdDijmPsStTux";
/// With either of these, a file can be neither replaced nor removed.
const LOCKS: [char; 2] = ['a', 'i'];

pub struct Attributes;

pub fn impact(path: &Path) -> Impact {
    Impact::on(&Attributes, [lossless::path_to_text(path)])
}

fn chattr(name: &str, from: &str, to: &str) -> Action {
    let path = lossless::text_to_path(name);
    let dropped = from.chars().filter(|it| !to.contains(*it)).map(|it| format!("-{it}"));
    let flags = dropped.chain(to.chars().map(|it| format!("+{it}")));
    let command = Command::system("chattr").args(flags).arg("--").arg(&path);
    Action::assign(Attributes.describe(name), Value::from(to), command)
        .changing(Changed::Attributes(path))
}

impl Kind for Attributes {
    fn name(&self) -> &'static str {
        "attributes"
    }

    fn describe(&self, name: &str) -> String {
        format!("attributes of {}", lossless::text_to_path(name).display())
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let path = lossless::text_to_path(name);
        if !host.exists(&path)? {
            return Ok(gone());
        }
        host.setting(&self.describe(name), || {
            // One that a dry run has only planned has none.
            if !path.symlink_metadata().is_ok_and(|it| it.is_file()) {
                return Ok("".into());
            }
            let listing = host.ask(&Command::system("lsattr").args(["-d", "--"]).arg(&path))?;
            let letters = listing.chars().take_while(|it| *it != ' ');
            Ok(String::from_iter(letters.filter(|it| SETTABLE.contains(*it))).into())
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, _: &Observer<'_>) -> Result<()> {
        for Back { name, was, now } in all {
            let file = way.files.get(&lossless::text_to_path(name)).copied();
            let is_there = file.unwrap_or(*now != gone());
            let [was, now] = [was, now].map(|it| it.as_str().unwrap_or_default());
            let unlocked = if file.is_some() { now.replace(LOCKS, "") } else { now.to_owned() };
            way.actions.extend((unlocked != now).then(|| chattr(name, now, &unlocked)));
            // A file that is replaced starts without any.
            if is_there && (unlocked != was || file.is_some() && !was.is_empty()) {
                way.later.push(chattr(name, &unlocked, was));
            }
            if is_there && was != now {
                let words = if was.is_empty() { "clear".into() } else { format!("set to {was}") };
                way.changes.push((self.describe(name), words));
            }
        }
        Ok(())
    }

    fn attends_files(&self) -> bool {
        true
    }
}
