//! The compiled mail aliases, which follow /etc/aliases. A subject's name is the compiler.

use std::path::Path;

use serde_json::Value;

use super::kinds::{Back, Changed, Kind, Way};
use crate::process::Command;
use crate::{Action, Observer, Result};

pub struct Aliases;

impl Kind for Aliases {
    fn name(&self) -> &'static str {
        "mail aliases"
    }

    fn look(&self, _: &str, _: &Observer<'_>) -> Result<Value> {
        Ok(Value::Null)
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        for Back { name, .. } in all {
            if way.files.values().any(|is_there| *is_there) && host.exists(Path::new(name))? {
                let compile = Action::assign(self.name().into(), (), Command::new(name));
                way.later.push(compile.changing(Changed::Aliases(name.clone())));
                way.changes.push((self.name().into(), "compile".into()));
            }
        }
        Ok(())
    }

    fn attends_files(&self) -> bool {
        true
    }
}
