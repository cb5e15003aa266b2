//! `salt.function`: the state that does a function's work on each host.

use std::time::Duration;

use saltmarsh_host_modules::functions::bind;
use saltmarsh_model::options::DEFAULT_TIMEOUT;
use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_sls::{Scope, Selection, yaml};

use super::stage::{Reader, Task, split};
use crate::registry::{self, Kind};
use crate::{Call, Fleet};

pub enum Function {
    /// A state function, with its arguments.
    State(&'static str, Map),
    /// The controller answers it, as it does for templates.
    Answered(Call),
}

arguments! {
    struct Given {
        name: String,
        arg: Option<Value>,
        kwarg: Map,
        retry: Option<Value>,
    }
}

/// `module.run` would not fail for their exit status, as a stage must.
const COMMANDS: [&str; 7] = [
    "cmd.retcode",
    "cmd.run",
    "cmd.run_all",
    "cmd.run_bg",
    "cmd.run_stderr",
    "cmd.run_stdout",
    "cmd.shell",
];

impl Reader<'_> {
    pub fn function(&mut self, mut given: Map) -> Option<Task> {
        // Salt knows it only for `salt.state`.
        let allow_fail = given.take("allow_fail");
        let (hosts, read) = (self.hosts(&mut given), self.extract(&mut given));
        given.extend(allow_fail.map(|it| ("allow_fail".into(), it)));
        self.leftovers(given);
        let (mut hosts, Given { name, arg, kwarg, retry }) = (hosts?, read?);
        let call = read_call(name, arg, kwarg);
        if ["state.apply", "state.highstate", "state.sls"].contains(&call.function.as_str()) {
            self.leftovers(Map::new().with("retry", retry));
            hosts.expect_minions.get_or_insert(false);
            let mut given = self.bind(&["mods"], &call)?;
            let names = given.take("mods").filter(Value::is_truthy);
            let selection = match (call.function.as_str(), names) {
                ("state.apply" | "state.highstate", None) => Some(Selection::Highstate),
                ("state.apply" | "state.sls", Some(names)) => Some(sls_names(&names)),
                (name, _) => {
                    let help = "`state.sls` takes the names of SLS, and `state.highstate` none";
                    self.refuse("arg", &format!("`{name}` has the wrong arguments"), help)
                }
            };
            return Some(Task::States(hosts, self.run(selection, given)?));
        }
        let mut function = self.lower(call)?;
        if let (Function::State(_, arguments), Some(retry)) = (&mut function, retry) {
            arguments.set("retry", retry);
        }
        Some(Task::Function(hosts, function))
    }

    fn lower(&mut self, call: Call) -> Option<Function> {
        let name = call.function.as_str();
        if COMMANDS.contains(&name) {
            let mut given =
                self.bind(&["cmd", "cwd", "stdin", "runas", "group", "shell"], &call)?;
            let Some(command) = given.take("cmd") else {
                return self.refuse(
                    "name",
                    &format!("`{name}` needs a command"),
                    "give it in `arg`",
                );
            };
            // A command that a master sends is read by a shell anyway.
            given.retain(|key, it| key.as_str() != Some("python_shell") || !it.is_truthy());
            // Unlike a state, a function heeds this. Any output holds the empty text.
            if given.field("ignore_retcode").is_some_and(Value::is_truthy) {
                given.set("success_stdout", vec![String::new()]);
            }
            given.extend((name == "cmd.run_bg").then(|| ("bg".into(), true.into())));
            return Some(Function::State("cmd.run", given.with("name", command)));
        }
        Some(match name {
            "cmd.script" => {
                let given = self.bind(&["source", "args", "cwd", "stdin", "runas"], &call)?;
                let source = given.field("source").cloned();
                Function::State("cmd.script", given.with("name", source))
            }
            "system.reboot" => {
                let mut given = self.bind(&["at_time"], &call)?;
                let delay = given.take("at_time").filter(|it| !it.is_null());
                match delay.map(|it| it.to_string().parse::<u32>()) {
                    None | Some(Ok(0)) => {}
                    Some(Ok(minutes)) => {
                        let timeout =
                            Duration::from_secs(u64::from(minutes) * 60) + DEFAULT_TIMEOUT;
                        given.set("command", format!("shutdown -r +{minutes}"));
                        given.set("timeout", format!("{}s", timeout.as_secs()));
                    }
                    Some(Err(_)) => {
                        return self.refuse(
                            "arg",
                            "`at_time` is not a number",
                            "give it in minutes",
                        );
                    }
                }
                Function::State("system.reboot", given.with("name", name))
            }
            _ if is_answered_here(name) => Function::Answered(call),
            _ => {
                let Call { function, arguments, keywords } = call;
                let given = Map::new().with("name", function).with("args", arguments);
                Function::State("module.run", given.with("kwargs", keywords))
            }
        })
    }

    pub fn bind(&mut self, positions: &[&str], call: &Call) -> Option<Map> {
        let bound = bind(positions, &call.arguments, &call.keywords);
        let help = format!("by position it takes {}", positions.join(", "));
        let cause = |failure| format!("`{}`: {failure}", call.function);
        bound.map_or_else(|failure| self.refuse("arg", &cause(failure), &help), Some)
    }
}

impl Function {
    /// The state function and its arguments, for one host.
    pub fn state(&self, fleet: &Fleet, scope: &Scope) -> (&'static str, Map) {
        let Call { function, arguments, keywords } = match self {
            Self::State(function, arguments) => return (function, arguments.clone()),
            Self::Answered(call) => call.clone(),
        };
        let (state, comment) = match fleet.tree.call(scope, &function, arguments, keywords) {
            Ok(Value::Bool(false)) => ("test.fail_without_changes", "it returned False".into()),
            Ok(value) => ("test.nop", format!("it returned {value}")),
            Err(cause) => ("test.fail_without_changes", cause),
        };
        (state, Map::new().with("name", function).with("comment", comment))
    }
}

fn is_answered_here(function: &str) -> bool {
    registry::on_host(function).is_none()
        && registry::for_templates(function).is_some_and(|it| matches!(it.kind, Kind::Controller))
}

pub fn sls_names(names: &Value) -> Selection {
    let names = names.as_list().unwrap_or(std::slice::from_ref(names));
    Selection::Sls(split(&Vec::from_iter(names.iter().map(Value::to_string))))
}

/// As on Salt's command line, an entry of `arg` such as `cwd=/srv` is an argument by name.
pub fn read_call(function: String, arg: Option<Value>, mut keywords: Map) -> Call {
    let entries = match arg {
        Some(Value::List(entries)) => entries,
        Some(Value::String(words)) => words.split_whitespace().map(Value::from).collect(),
        other => Vec::from_iter(other),
    };
    let mut arguments = Vec::new();
    for entry in entries {
        match entry.as_str().and_then(keyword) {
            Some((name, value)) => keywords.set(name, value),
            None => arguments.push(entry),
        }
    }
    Call { function, arguments, keywords }
}

fn keyword(text: &str) -> Option<(String, Value)> {
    let (name, value) = text.split_once('=')?;
    let is_name = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it));
    // Only what is plainly data is read as YAML, so that `cmd=echo a: b` stays a command.
    let is_data = value.starts_with(['{', '[', '"', '\'']) || !value.contains([' ', '#', ':']);
    let read = yaml::load(value, "arg").ok().filter(|_| is_data && !value.is_empty());
    (is_name && !value.starts_with('=')).then(|| (name.into(), read.unwrap_or(value.into())))
}

/// The next stage waits for hosts to come back. If this one runs a command that reboots them,
/// their going down must be expected while it runs.
pub fn expect_reboot(task: &mut Task) {
    let Task::Function(_, Function::State(function @ "cmd.run", arguments)) = task else { return };
    let command = arguments.field("name").map(Value::to_string).unwrap_or_default();
    let words = command.split(|it: char| it.is_whitespace() || ";&|()'\"".contains(it));
    let programs = Vec::from_iter(words.filter_map(|word| word.rsplit('/').next()));
    let reboots =
        programs.contains(&"reboot") || programs.contains(&"shutdown") && programs.contains(&"-r");
    let is_plain = |key: &Value| matches!(key.as_str(), Some("name" | "bg" | "timeout"));
    if reboots && arguments.keys().all(is_plain) {
        arguments.take("bg");
        arguments.set("command", command);
        *function = "system.reboot";
    }
}
