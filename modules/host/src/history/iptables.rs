//! The rules of a chain, its policy, and whether it exists.
//!
//! A subject's name is the program, the table, the chain and a key. Only iptables knows how it
//! will spell a rule, so the subjects are found by a survey.

use std::collections::BTreeMap;

use saltmarsh_model::FailureKind;
use serde_json::Value;

use super::kinds::{Back, Changed, Impact, Kind, Survey, Way, damaged};
use super::lists::{self, Edit, Entry};
use crate::process::Command;
use crate::{Action, Observer, Result};

/// The key of the line that defines a chain, and holds a built-in one's policy.
const HEAD: &str = "head";
/// The options whose values are free text, which may be secret.
const FREE_TEXT: [&str; 5] =
    ["--comment", "--string", "--hex-string", "--log-prefix", "--nflog-prefix"];

pub struct Rules;

pub fn impact(program: &str, table: &str, chain: &str, host: &Observer<'_>) -> Result<Impact> {
    let scope = format!("{program} {table} {chain}");
    let at_stake = format!("an interrupted change to {scope}");
    Ok(Impact { survey: Some(Survey::begin(&Rules, scope, at_stake, host)?), ..Impact::default() })
}

struct Chain<'a> {
    program: &'a str,
    table: &'a str,
    name: &'a str,
}

impl<'a> Chain<'a> {
    /// With the key, if `name` has one.
    fn parse(name: &'a str) -> Result<(Self, &'a str)> {
        let mut words = name.splitn(4, ' ');
        let mut next = || words.next().ok_or_else(damaged);
        Ok((Self { program: next()?, table: next()?, name: next()? }, next().unwrap_or_default()))
    }

    fn command(&self) -> Command {
        Command::system(self.program).args(["--wait", "--table", self.table])
    }

    fn setting(&self) -> String {
        format!("{} {}", self.program, self.table)
    }

    /// The lines of the whole table. They have no counters.
    fn listing(&self, host: &Observer<'_>) -> Result<Vec<String>> {
        host.setting(&self.setting(), || match host.ask(&self.command().arg("-S")) {
            Err(failure) if failure.kind == FailureKind::Missing => Ok(Vec::new()),
            text => Ok(text?.lines().map(Into::into).collect()),
        })
    }

    fn owns(&self, line: &str) -> bool {
        line.split(' ').nth(1) == Some(self.name)
    }

    fn head(&self, lines: &[String]) -> Option<String> {
        lines.iter().find(|it| self.owns(it) && !it.starts_with("-A ")).cloned()
    }

    fn rules(&self, lines: &[String]) -> Vec<Entry> {
        let own = lines.iter().filter(|it| self.owns(it) && it.starts_with("-A "));
        own.map(|line| Entry { key: line.clone(), text: line.clone() }).collect()
    }

    fn values(&self, host: &Observer<'_>) -> Result<BTreeMap<String, Value>> {
        let lines = self.listing(host)?;
        let mut values = lists::values(&self.rules(&lines));
        values.extend(self.head(&lines).map(|line| (HEAD.into(), line.into())));
        Ok(values)
    }

    /// The arguments of the commands that give `lines` the `wanted` values, each with its words.
    fn restore(
        &self,
        lines: &mut Vec<String>,
        mut wanted: Vec<(&str, &Value)>,
        left: &mut Vec<String>,
    ) -> Result<Vec<(Vec<String>, String)>> {
        let old_head = wanted.extract_if(.., |it| it.0 == HEAD).last().map(|it| it.1.as_str());
        let (mut head, mut rules, mut commands) = (self.head(lines), self.rules(lines), Vec::new());
        if let Some(Some(line)) = old_head {
            let policy = line.strip_prefix("-P ").and_then(|it| it.rsplit(' ').next());
            commands
                .push((split(line), policy.map_or("create".into(), |it| format!("policy {it}"))));
            head = Some(line.into());
        }
        for edit in lists::restore(&mut rules, &wanted)? {
            let (verb, start, entry) = match edit {
                // By its text, as another program may add a rule at any moment.
                Edit::Remove(_, entry) => ("delete", vec!["-D".into(), self.name.into()], entry),
                Edit::Insert(at, entry) => {
                    ("insert", vec!["-I".into(), self.name.into(), (at + 1).to_string()], entry)
                }
            };
            let words = Vec::from_iter(split(&entry.text).into_iter().skip(2));
            commands.push(([start, words.clone()].concat(), format!("{verb} {}", shown(&words))));
        }
        lines.retain(|it| !self.owns(it));
        if old_head == Some(None) {
            let leads_here = |line: &String| {
                split(line)
                    .windows(2)
                    .any(|it| ["-j", "-g"].contains(&&*it[0]) && it[1] == self.name)
            };
            if rules.is_empty() && !lines.iter().any(leads_here) {
                commands.push((vec!["-X".into(), self.name.into()], "remove".into()));
                head = None;
            } else {
                left.push(format!("chain {} stays, as rules that came since use it", self.name));
            }
        }
        lines.extend(head.into_iter().chain(rules.into_iter().map(|it| it.text)));
        Ok(commands)
    }
}

/// The words of a line as iptables prints it: within double quotes, a backslash escapes.
fn split(line: &str) -> Vec<String> {
    let (mut words, mut is_quoted, mut letters) = (vec![None], false, line.chars());
    while let Some(letter) = letters.next() {
        if letter == ' ' && !is_quoted {
            words.push(None);
        } else if let Some(word) = words.last_mut() {
            let word = word.get_or_insert_with(String::new);
            match letter {
                '"' => is_quoted = !is_quoted,
                '\\' if is_quoted => word.extend(letters.next()),
                _ => word.push(letter),
            }
        }
    }
    words.into_iter().flatten().collect()
}

fn shown(words: &[String]) -> String {
    let is_free = |at: usize| at > 0 && FREE_TEXT.contains(&&*words[at - 1]);
    Vec::from_iter((0..words.len()).map(|at| if is_free(at) { "..." } else { &words[at] }))
        .join(" ")
}

impl Kind for Rules {
    fn name(&self) -> &'static str {
        "iptables rule"
    }

    fn describe(&self, name: &str) -> String {
        shown(&split(name.strip_suffix(" head").unwrap_or(name)))
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let (chain, key) = Chain::parse(name)?;
        Ok(chain.values(host)?.remove(key).unwrap_or_default())
    }

    fn members(&self, scope: &str, host: &Observer<'_>) -> Result<BTreeMap<String, Value>> {
        let values = Chain::parse(scope)?.0.values(host)?.into_iter();
        Ok(values.map(|(key, value)| (format!("{scope} {key}"), value)).collect())
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let mut chains = BTreeMap::<_, Vec<_>>::new();
        for Back { name, was, .. } in all {
            let (Chain { program, table, name }, key) = Chain::parse(name)?;
            chains.entry((program, table, name)).or_default().push((key, was));
        }
        for ((program, table, name), wanted) in chains {
            let chain = Chain { program, table, name };
            let mut lines = chain.listing(host)?;
            for (arguments, words) in chain.restore(&mut lines, wanted, &mut way.left)? {
                way.destructive |= arguments.first().is_some_and(|it| it == "-D" || it == "-X");
                let command = chain.command().args(arguments);
                let changed = Changed::Chain {
                    program: program.into(),
                    table: table.into(),
                    chain: name.into(),
                };
                way.actions.push(
                    Action::assign(chain.setting(), lines.clone(), command).changing(changed),
                );
                way.changes.push((format!("{program} {table} {name}"), words));
            }
        }
        Ok(())
    }

    fn drifts(&self) -> bool {
        false
    }
}
