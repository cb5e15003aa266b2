//! Turns a state's arguments into the words of a rule.

use std::collections::HashSet;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::{Observed, Table};
use crate::Diff;
use crate::arguments::{Word, ensure};

/// Arguments that need a match module, each with that module and its option.
const IMPLIED: [(&str, &str, &str); 4] = [
    ("connstate", "state", "--state"),
    ("dports", "multiport", "--dports"),
    ("sports", "multiport", "--sports"),
    ("comment", "comment", "--comment"),
];
/// iptables needs these before the options that they bring with them.
const LEADING: [(&str, &str); 5] =
    [("if", "-i"), ("of", "-o"), ("protocol", "-p"), ("proto", "-p"), ("match", "-m")];
/// What is not part of a rule, though iptables would take it for an option.
const COMMANDS: &str = "append check delete delete-chain flush insert list list-rules modprobe \
                        new-chain policy rename-chain replace rules zero";
/// How iptables says that a rule names a chain or a set that is not there.
const MISSING: [&str; 4] =
    ["Couldn't load target", "does not exist", "doesn't exist", "is not a chain"];
/// Runs a command, which must succeed, and then again until it fails.
const REPEAT: &str = r#""$@" || exit; while "$@" 2>/dev/null; do :; done"#;

arguments! {
    pub struct Rule {
        /// Only names the state.
        name: String,
        /// The chain.
        chain: Word,
        table: Table,
        /// The target, such as `ACCEPT`. Any other argument is the iptables option of that name,
        /// as in `dport: 22`. A value that starts with `!` is negated, and an empty one makes
        /// a flag.
        jump: Option<Word>,
    }
}

impl Rule {
    pub fn words(&self, others: &Map) -> std::result::Result<Vec<String>, ArgumentError> {
        let (mut leading, mut rest) = (Vec::new(), Vec::new());
        for (name, flag) in LEADING {
            let Some(value) = others.field(name) else { continue };
            match name {
                "match" => leading.extend(
                    text(value)
                        .split([',', ' '])
                        .filter(|it| !it.is_empty())
                        .flat_map(|it| [flag.into(), it.to_owned()]),
                ),
                _ => leading.extend(option(flag, value)),
            }
        }
        for (name, value) in others.iter().map(|(name, value)| (name.to_string(), value)) {
            let is_plain =
                name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
            let is_option =
                is_plain && !name.is_empty() && !COMMANDS.split(' ').any(|it| it == name);
            ensure(is_option, &name, &format!("argument `{name}` is not an option of a rule"))?;
            match IMPLIED.iter().find(|(argument, ..)| *argument == name) {
                _ if LEADING.iter().any(|(argument, _)| *argument == name) => {}
                Some((_, module, flag)) => {
                    if !leading.iter().any(|word| word == module) {
                        leading.extend(["-m".into(), (*module).to_owned()]);
                    }
                    rest.extend(if name == "comment" {
                        vec![(*flag).into(), text(value)]
                    } else {
                        option(flag, value)
                    });
                }
                None => rest.extend(option(
                    &format!("{}{name}", if name.len() == 1 { "-" } else { "--" }),
                    value,
                )),
            }
        }
        leading.extend(self.jump.iter().flat_map(|target| ["-j".into(), target.to_string()]));
        Ok([leading, rest].concat())
    }

    pub fn observe(&self, others: &Map, host: &Observer<'_>) -> Result<Observed> {
        self.check(others, &[], host)
    }

    /// With whether the chain has any rule twice. A rule cannot outlive the chain that it jumps to.
    pub fn observe_for_deletion(
        &self,
        others: &Map,
        host: &Observer<'_>,
    ) -> Result<(Observed, bool)> {
        let observed = self.check(others, &MISSING, host)?;
        let rules = if observed.is_there { self.table.list(&self.chain, host)? } else { None };
        let (rules, mut seen) = (rules.unwrap_or_default(), HashSet::new());
        Ok((observed, !rules.lines().all(|rule| seen.insert(rule))))
    }

    /// A complaint that has one of the `signs` means that the rule is not there.
    fn check(&self, others: &Map, signs: &[&str], host: &Observer<'_>) -> Result<Observed> {
        let words = self.words(others)?;
        let is_planned = |chain: &str| {
            host.setting(&self.table.subject(&format!("chain {chain}")), || Ok(false))
        };
        self.table.observe(&format!("{} {}", self.chain, words.join(" ")), host, || {
            if is_planned(&self.chain)? || is_planned(self.jump.as_deref().unwrap_or_default())? {
                return Ok(false);
            }
            let check = host.probe(&self.table.command("--check", &self.chain).args(&words))?;
            match check.code() {
                code @ (0 | 1) => Ok(code == 0),
                2 if signs.iter().any(|sign| check.stderr_text().contains(sign)) => Ok(false),
                _ => Err(Failure::missing(check.complaint())),
            }
        })
    }

    /// iptables deletes only the first of several equal rules.
    pub fn delete(&self, others: &Map, observed: Observed, repeats: bool) -> Result<Diff> {
        let program = self.table.program();
        let command = match repeats {
            true => Command::system("sh").args(["-c", REPEAT, "sh", program]),
            false => Command::system(program),
        };
        let command = command.args(self.table.arguments("--delete", &self.chain));
        self.table.converge(&self.chain, observed, false, command.args(self.words(others)?))
    }

    /// `verb` is `--append` or `--insert`.
    pub fn diff(
        &self,
        others: &Map,
        observed: Observed,
        verb: &str,
        position: Option<u32>,
    ) -> Result<Diff> {
        let command = self.table.command(verb, &self.chain).args(position.map(|it| it.to_string()));
        let command = command.args(self.words(others)?);
        self.table.converge(&self.chain, observed, true, command)
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::List(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(","),
        other => other.to_string(),
    }
}

fn option(flag: &str, value: &Value) -> Vec<String> {
    let text = text(value);
    let negated = text.strip_prefix('!').or(text.strip_prefix("not ")).map(str::trim);
    let value = negated.unwrap_or(&text);
    let values = match flag {
        // These take two words.
        "--tcp-flags" | "--match-set" => value.splitn(2, ' ').collect(),
        _ => Vec::from_iter(Some(value).filter(|value| !value.is_empty())),
    };
    negated.map(|_| "!").into_iter().chain([flag]).chain(values).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use saltmarsh_model::arguments::Arguments;

    use super::*;

    #[test]
    fn modules_come_before_their_options() {
        let rule =
            Rule::parse(&Map::new().with("name", "x").with("chain", "INPUT").with("jump", "DROP"))
                .unwrap();
        let others = Map::new().with("dports", vec![80, 443]).with("source", "! 10.0.0.0/8");
        let words = rule.words(&others.with("syn", "").with("proto", "tcp")).unwrap();
        assert_eq!(
            words.join(" "),
            "-p tcp -m multiport -j DROP --dports 80,443 ! --source 10.0.0.0/8 --syn"
        );
        assert!(rule.words(&Map::new().with("modprobe", "/bin/sh")).is_err());
    }
}
