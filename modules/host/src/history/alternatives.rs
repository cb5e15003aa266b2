//! A group of Debian's alternatives.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kinds::{Back, Changed, Kind, Way};
use crate::process::Command;
use crate::{Action, Observer, Result};

pub struct Alternatives;

#[derive(Default, Serialize, Deserialize)]
struct Group {
    link: String,
    /// The link of each slave, by its name.
    slaves: BTreeMap<String, String>,
    /// By path.
    choices: BTreeMap<String, Choice>,
    /// The choice that was made by hand.
    manual: Option<String>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Choice {
    priority: String,
    slaves: BTreeMap<String, String>,
}

/// Red Hat's tool has no output that would be enough to restore a group.
pub fn is_debians(host: &Observer<'_>) -> Result<bool> {
    host.exists(Path::new("/var/lib/dpkg/alternatives"))
}

fn parse(text: &str) -> Group {
    let field = |part: &str, name: &str| {
        part.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(": ")).map(String::from)
    };
    let slaves = |part: &str| {
        let pairs = part.lines().filter_map(|it| it.strip_prefix(' ')?.split_once(' '));
        pairs.map(|(name, path)| (name.into(), path.into())).collect()
    };
    let choice = |part: &str| {
        let priority = field(part, "Priority")?;
        Some((field(part, "Alternative")?, Choice { priority, slaves: slaves(part) }))
    };
    let head = text.split("\n\n").next().unwrap_or_default();
    Group {
        link: field(head, "Link").unwrap_or_default(),
        slaves: slaves(head),
        choices: text.split("\n\n").filter_map(choice).collect(),
        manual: field(head, "Value")
            .filter(|_| field(head, "Status").is_some_and(|it| it == "manual")),
    }
}

impl Kind for Alternatives {
    fn name(&self) -> &'static str {
        "alternative"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        host.setting(&self.describe(name), || {
            // For a name that it does not know, the tool fails and prints nothing.
            let query = Command::system("update-alternatives").args(["--query", name]);
            Ok(json!(parse(&host.probe(&query)?.stdout_text())))
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, _: &Observer<'_>) -> Result<()> {
        for back in all {
            let (name, (was, now)) = (&back.name, back.values::<Group>()?);
            let mut add = |arguments: &[&str], words: String| {
                let command = Command::system("update-alternatives").args(arguments);
                let action =
                    Action::assign_with_effects(self.describe(name), back.was.clone(), command);
                way.actions.push(action.changing(Changed::Alternative(name.clone())));
                way.changes.push((self.describe(name), words));
            };
            for (path, choice) in &was.choices {
                if now.choices.get(path) != Some(choice) || now.link != was.link {
                    let mut arguments = vec!["--install", &was.link, name, path, &choice.priority];
                    for (slave, path) in &choice.slaves {
                        let link = was.slaves.get(slave).into_iter();
                        arguments.extend(link.flat_map(|link| ["--slave", link, slave, path]));
                    }
                    add(&arguments, format!("offer {path}"));
                }
            }
            for path in now.choices.keys().filter(|it| !was.choices.contains_key(*it)) {
                add(&["--remove", name, path], format!("withdraw {path}"));
            }
            match &was.manual {
                _ if was.manual == now.manual || was.choices.is_empty() => {}
                Some(path) => add(&["--set", name, path], format!("choose {path}")),
                None => add(&["--auto", name], "choose by priority".into()),
            }
        }
        Ok(())
    }
}
