//! `cmd.*`

use std::path::PathBuf;
use std::time::Duration;

use saltmarsh_model::{Failure, FailureKind, Map, Value, arguments, duration};

use super::declare::functions;
use crate::files::{Kind, LastLink};
use crate::process::{Command, Output, Setting, shell_words};
use crate::{Observer, Result};

const COMMAND: &[&str] = &["cmd", "cwd", "stdin", "runas", "group", "shell"];

functions! {
    /// Whether a program of this name is on `PATH`.
    "cmd.has_exec": has_exec(&["cmd"]), ReadsHost(|_| false);
    /// The path of a program on `PATH`, or none.
    "cmd.which": which(&["cmd"]), ReadsHost(|_| "");
    /// Runs a command, and gives its output and errors as one text. The line is split into words,
    /// and no shell reads it unless `python_shell=True`.
    "cmd.run": run(COMMAND), RunsCommand(|_| "");
    /// As `cmd.run`, through a shell.
    "cmd.shell": shell(COMMAND), RunsCommand(|_| "");
    /// Runs a command, and gives its standard output.
    "cmd.run_stdout": run_stdout(COMMAND), RunsCommand(|_| "");
    /// Runs a command, and gives its standard error.
    "cmd.run_stderr": run_stderr(COMMAND), RunsCommand(|_| "");
    /// Runs a command, and gives its exit status.
    "cmd.retcode": retcode(COMMAND), RunsCommand(|_| 0);
    /// Runs a command, and gives its `pid`, `retcode`, `stdout` and `stderr`.
    "cmd.run_all": run_all(COMMAND), RunsCommand(|_| {
        Map::new().with("pid", 0).with("retcode", 0).with("stdout", "").with("stderr", "")
    });
}

/// The name of the shell that joins a command's two outputs. It only passes the words on.
const MERGER: &str = "cmd.run";

arguments! {
    pub(super) struct Run {
        /// A line, or a list of words.
        cmd: Value,
        setting: Setting,
        stdin: Option<String>,
        python_shell: Option<bool>,
        timeout: Option<Duration>,
        rstrip: bool = true,
        redirect_stderr: Option<bool>,
        success_retcodes: Vec<i32>,
        /// Only affects Salt's log. No command is logged here.
        output_loglevel: Option<String>,
        /// Only affects Salt's log.
        ignore_retcode: Option<bool>,
    }
}

arguments! {
    pub(super) struct Program {
        cmd: PathBuf,
    }
}

fn run(mut call: Run, host: &Observer<'_>) -> Result<String> {
    call.redirect_stderr.get_or_insert(true);
    run_stdout(call, host)
}

fn shell(mut call: Run, host: &Observer<'_>) -> Result<String> {
    call.python_shell.get_or_insert(true);
    run(call, host)
}

fn run_stdout(call: Run, host: &Observer<'_>) -> Result<String> {
    Ok(call.text(&call.execute(host)?.stdout))
}

fn run_stderr(call: Run, host: &Observer<'_>) -> Result<String> {
    Ok(call.text(&call.execute(host)?.stderr))
}

fn retcode(call: Run, host: &Observer<'_>) -> Result<i32> {
    Ok(call.code(&call.execute(host)?))
}

fn run_all(call: Run, host: &Observer<'_>) -> Result<Map> {
    let output = call.execute(host)?;
    Ok(Map::new()
        .with("pid", output.pid)
        .with("retcode", call.code(&output))
        .with("stdout", call.text(&output.stdout))
        .with("stderr", call.text(&output.stderr)))
}

fn has_exec(program: Program, host: &Observer<'_>) -> Result<bool> {
    Ok(which(program, host)?.is_some())
}

fn which(Program { cmd }: Program, host: &Observer<'_>) -> Result<Option<String>> {
    let is_program = |path: &PathBuf| {
        let entry = host.entry(path, LastLink::Follow).ok().flatten();
        entry.is_some_and(|entry| entry.kind == Kind::File && entry.mode & 0o111 != 0)
    };
    let folders = crate::process::inherited("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|it| it.join(&cmd)).find(is_program);
    Ok(found.map(|path| path.display().to_string()))
}

impl Run {
    fn execute(&self, host: &Observer<'_>) -> Result<Output> {
        let output = self.run_in_time(&self.command(host)?, host)?;
        let text = output.complaint();
        match text.strip_prefix(MERGER).filter(|_| matches!(output.code(), 126 | 127)) {
            Some(cause) => Err(Failure::missing(format!("cannot run the command{cause}"))),
            None => Ok(output),
        }
    }

    fn run_in_time(&self, command: &Command, host: &Observer<'_>) -> Result<Output> {
        let Some(timeout) = self.timeout.filter(|it| *it < host.attempt.remaining()) else {
            return host.probe(command);
        };
        let output = host.attempt.count_command(|| command.run(&host.attempt.part(timeout)));
        output.map_err(|failure| match failure.kind {
            FailureKind::Stopped if !host.attempt.is_cancelled() => {
                Failure::new(format!("the command timed out after {}", duration::describe(timeout)))
            }
            _ => failure,
        })
    }

    fn command(&self, host: &Observer<'_>) -> Result<Command> {
        let mut command = self.bare_command()?;
        if self.redirect_stderr == Some(true) {
            let merger = Command::shell("/bin/sh", r#"exec "$@" 2>&1"#).arg(MERGER);
            command = merger.arg(command.program).args(command.arguments);
        }
        command.whole_output = true;
        self.setting.apply(command.stdin(self.stdin.clone().unwrap_or_default()), host)
    }

    fn bare_command(&self) -> Result<Command> {
        let line = self.cmd.to_string();
        let words = match &self.cmd {
            Value::List(words) => words.iter().map(Value::to_string).collect(),
            _ if self.python_shell == Some(true) => return Ok(self.setting.shell_command(&line)),
            _ => shell_words(&line).ok_or_else(|| Failure::new("a quote is not closed"))?,
        };
        let (program, arguments) =
            words.split_first().ok_or_else(|| Failure::new("the command is empty"))?;
        Ok(Command { program: program.into(), ..Command::default() }.args(arguments))
    }

    fn text(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        if self.rstrip { text.trim_end().to_owned() } else { text.into_owned() }
    }

    fn code(&self, output: &Output) -> i32 {
        Some(output.code()).filter(|code| !self.success_retcodes.contains(code)).unwrap_or(0)
    }
}
