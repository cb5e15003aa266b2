//! `run`: one command or function on every host, with equal answers grouped.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use saltmarsh_fleet::graph::Batching;
use saltmarsh_fleet::{Call, Gathered, HostProblem, Job};
use saltmarsh_model::{Diagnostic, Map, Value};

use super::{CommandError, Context};
use crate::arguments::{AdHoc, Format};
use crate::exit::Exit;
use crate::origin;
use crate::output::summary::{self, count};
use crate::output::{Style, Text, heading};

const SHELL_FUNCTION: &str = "cmd.run_all";

/// What the hosts have said, by their places in the inventory.
#[derive(Default)]
struct Replies {
    answers: Vec<(usize, Result<Value, String>)>,
    unreached: Vec<(usize, HostProblem)>,
    failed: usize,
    /// Why some hosts have no answer.
    cut_short: Option<Exit>,
}

pub async fn run(context: &mut Context<'_>, what: AdHoc) -> Result<Exit, CommandError> {
    let project = context.project;
    let format = project.settings.format(Format::DATA)?;
    let is_function = |it: &String| project.fleet.knows(it) || project.fleet.changes_hosts(it);
    let is_shell = what.shell || !what.words.first().is_some_and(is_function);
    let call = if is_shell { shell_call(&what) } else { function_call(&what)? };
    let replies = ask(context, &call, what.timeout).await?;
    let exit = replies.cut_short.unwrap_or(match (replies.failed, replies.unreached.len()) {
        (1.., _) => Exit::Failed,
        (0, 1..) => Exit::Unreachable,
        (0, 0) => Exit::Done,
    });
    present(context, replies, format, is_shell);
    Ok(exit)
}

/// A batch at a time, until too many have failed, the deadline passes or the user interrupts.
async fn ask(
    context: &mut Context<'_>,
    call: &Call,
    timeout: Duration,
) -> Result<Replies, CommandError> {
    let (project, output) = (context.project, context.output);
    let targets = context.abandonable(project.targets()).await?;
    let takes_locks = project.fleet.changes_hosts(&call.function);
    if takes_locks {
        super::locks::wait(context, &targets).await?;
    }
    let (batch, max_fail) =
        project.batching()?.map_or((usize::MAX, usize::MAX), |Batching { batch, max_fail }| {
            (batch.of(targets.len()).max(1), max_fail.of(targets.len()))
        });
    let has_failed = |answer: &Result<Value, String>| match answer {
        Ok(value) => call.function == SHELL_FUNCTION && exit_status(value) != Some(0),
        Err(_) => true,
    };
    let deadline = project.settings.deadline.and_then(|limit| Instant::now().checked_add(limit));
    let (mut replies, mut waiting) = (Replies::default(), targets.len());
    for hosts in targets.chunks(batch) {
        let left = deadline.map_or(timeout, |at| at.saturating_duration_since(Instant::now()));
        if replies.failed > max_fail || left.is_zero() {
            output.warning(&format!("stopped, with {} not run", count(waiting, "host")));
            return Ok(Replies { cut_short: Some(Exit::Failed), ..replies });
        }
        let status = output.status(&format!("running on {}", count(hosts.len(), "host")));
        // It would be drawn over what the commands print.
        let status = Some(status).filter(|_| !project.settings.follow);
        let (fleet, timeout) = (&project.fleet, timeout.min(left));
        let mut answers = std::pin::pin!(async {
            if takes_locks {
                Job::call(fleet, hosts, call, timeout, origin::holder()).await
            } else {
                fleet.call(hosts, call, timeout).await
            }
        });
        let gathered = loop {
            tokio::select! {
                biased;
                Some(_) = context.stops.recv() => break None,
                Some((host, _, lines)) = context.printed.recv() => {
                    output.follow(&project.fleet.host(host).id, &lines);
                }
                gathered = &mut answers => break Some(gathered),
            }
        };
        drop(status);
        let Some(Gathered { found, problems, faults }) = gathered else {
            output.warning(&format!("interrupted, with no answer from {}", count(waiting, "host")));
            return Ok(Replies { cut_short: Some(Exit::Interrupted), ..replies });
        };
        faults.or_else(())?;
        waiting -= hosts.len();
        replies.failed += found.iter().filter(|(_, answer)| has_failed(answer)).count();
        replies.answers.extend(found);
        replies.unreached.extend(problems);
    }
    Ok(replies)
}

fn present(context: &Context<'_>, replies: Replies, format: Format, is_shell: bool) {
    let (output, Replies { mut answers, unreached, .. }) = (context.output, replies);
    let id = |host: usize| context.project.fleet.host(host).id.as_str();
    // Secrets go before the answers are broken into lines.
    for (_, answer) in &mut answers {
        match answer {
            Ok(value) => output.secrets().answer(value),
            Err(message) => output.secrets().string(message),
        }
    }
    if format == Format::Text {
        let mut groups: IndexMap<Text, Vec<&str>> = IndexMap::new();
        for (host, answer) in &answers {
            groups.entry(describe(answer, is_shell)).or_default().push(id(*host));
        }
        for (body, hosts) in groups {
            output.result(
                output
                    .text()
                    .put(Style::Strong, &heading(&hosts))
                    .end_line()
                    .append(&body)
                    .already_redacted(),
            );
        }
    } else {
        let error = |message: String| Value::from(Map::new().with("error", message));
        let problems = unreached.iter().map(|(host, problem)| {
            (*host, Err(output.secrets().text(&problem.to_string()).into()))
        });
        let all = answers.into_iter().chain(problems);
        let all: Map = all.map(|(host, answer)| (id(host), answer.unwrap_or_else(error))).collect();
        output.value(format, &all.into());
    }
    for (host, problem) in &unreached {
        output.message(&summary::problem(output, id(*host), problem));
    }
}

/// As with ssh, the words are joined into one line.
fn shell_call(what: &AdHoc) -> Call {
    let keywords = Map::new().with("python_shell", true);
    Call { function: SHELL_FUNCTION.into(), arguments: vec![what.words.join(" ").into()], keywords }
}

/// As on Salt's command line, `key=value` is a keyword, and values are read as YAML.
fn function_call(what: &AdHoc) -> Result<Call, Diagnostic> {
    let (function, words) =
        what.words.split_first().ok_or_else(|| Diagnostic::error("there is nothing to run"))?;
    let value = |word: &str| match saltmarsh_sls::yaml::load(word, "the command line") {
        Ok(value @ (Value::Bool(_) | Value::Int(_)))
            if value.to_string().eq_ignore_ascii_case(word) && !function.starts_with("cmd.") =>
        {
            value
        }
        Ok(value @ (Value::List(_) | Value::Map(_))) if word.starts_with(['[', '{']) => value,
        _ => word.into(),
    };
    let is_name = |key: &str| {
        !key.is_empty()
            && key.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
    };
    let mut call = Call { function: function.clone(), arguments: Vec::new(), keywords: Map::new() };
    for word in words {
        match word.split_once('=').filter(|(key, _)| is_name(key)) {
            Some((key, given)) => call.keywords.set(key, value(given)),
            None => call.arguments.push(value(word)),
        }
    }
    // Salt's command line, unlike its templates, gives commands to a shell.
    let runs_a_line = function.starts_with("cmd.run") || function == "cmd.retcode";
    if runs_a_line && call.keywords.field("python_shell").is_none() {
        call.keywords.set("python_shell", true);
    }
    Ok(call)
}

fn exit_status(answer: &Value) -> Option<i128> {
    answer.as_map()?.field("retcode")?.as_int()
}

fn describe(answer: &Result<Value, String>, is_shell: bool) -> Text {
    let mut text = Text::default();
    match answer {
        Err(message) => text.block(2, Style::Bad, message),
        Ok(result @ Value::Map(streams)) if is_shell => {
            let stream = |name| streams.field(name).and_then(Value::as_str).unwrap_or_default();
            let status = exit_status(result)
                .filter(|status| *status != 0)
                .map(|status| format!("exit status {status}"));
            let shown = |name| crate::output::as_left(stream(name));
            text.block(2, Style::Plain, &shown("stdout")).block(2, Style::Change, &shown("stderr"));
            text.block(2, Style::Bad, &status.unwrap_or_default())
        }
        Ok(data @ (Value::Map(_) | Value::List(_))) => {
            text.block(2, Style::Plain, &saltmarsh_sls::yaml::display(data))
        }
        Ok(scalar) => text.block(2, Style::Plain, &scalar.to_string()),
    };
    text
}
