//! `alternatives.*`

pub mod install;
pub mod remove;
pub mod set;

use std::collections::BTreeMap;

use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::Map;

use crate::Diff;

/// The programs that can stand behind one generic name.
#[derive(Clone, Debug, Default)]
pub struct Group {
    name: String,
    /// The generic name's own link. Red Hat's tool does not tell it.
    link: Option<String>,
    priorities: BTreeMap<String, i64>,
    current: Option<String>,
    is_manual: bool,
}

fn tool() -> Command {
    Command::system("update-alternatives")
}

impl Group {
    fn observe(name: &str, host: &Observer<'_>) -> Result<Self> {
        host.setting(&Self::subject(name), || {
            // For a name that it does not know, the tool fails and prints nothing.
            Ok(Self::parse(name, &host.probe(&tool().args(["--display", name]))?.stdout_text()))
        })
    }

    fn subject(name: &str) -> String {
        format!("alternative {name}")
    }

    fn parse(name: &str, text: &str) -> Self {
        let after =
            |start: &str| text.lines().find_map(|it| it.trim().strip_prefix(start)).map(Into::into);
        let choice = |line: &str| {
            let (path, rest) = line.split_once(" - ").filter(|_| line.starts_with('/'))?;
            Some((path.to_owned(), rest.rsplit(' ').next()?.parse().ok()?))
        };
        let heading = text.lines().next().and_then(|line| line.rsplit(" - ").next());
        Self {
            name: name.to_owned(),
            link: after(&format!("link {name} is ")),
            priorities: text.lines().filter_map(choice).collect(),
            current: after("link currently points to "),
            is_manual: heading.is_some_and(|mode| mode.contains("manual")),
        }
    }

    /// Runs the tool with `arguments`, which leaves the group as it now is.
    fn change(mut self, comment: String, changes: Map, arguments: &[&str]) -> Diff {
        let current = self.current.as_ref().and_then(|path| self.priorities.get(path));
        let best = self.priorities.iter().max_by_key(|(_, priority)| **priority);
        if current.is_none() || (!self.is_manual && current < best.map(|(_, priority)| priority)) {
            (self.current, self.is_manual) = (best.map(|(path, _)| path.clone()), false);
        }
        let command = tool().args(arguments);
        let changed = Changed::Alternative(self.name.clone());
        let action =
            Action::assign_with_effects(Self::subject(&self.name), self, command).changing(changed);
        Diff::change(comment, changes, vec![action])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_red_hats_form_too() {
        let text = "java - status is manual.\n link currently points to /a/java\n\
                    /a/java - family jdk.x86_64 priority 17\n slave jre: /a";
        let group = Group::parse("java", text);
        assert_eq!(group.priorities, BTreeMap::from([("/a/java".into(), 17)]));
        assert!(group.is_manual && group.current.as_deref() == Some("/a/java"));
    }
}
