//! A command to run, and what came of it.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};

use super::keeper;
use super::shell::Family;
use crate::{Attempt, Result};

static REPORT: OnceLock<Box<dyn Fn(String) + Send + Sync>> = OnceLock::new();

/// From now on, `report` is told of each command that this process starts.
pub fn report_commands(report: impl Fn(String) + Send + Sync + 'static) {
    REPORT.get_or_init(|| Box::new(report));
}

/// A program and its arguments. Nothing in it is read by a shell, unless made with [`Self::shell`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Added to the runner's environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub identity: Option<Identity>,
    pub umask: Option<u32>,
    pub stdin: Vec<u8>,
    /// Cutting it short would do harm, as with a package transaction: only its deadline ends it.
    pub protected: bool,
    /// The output is data to parse, so up to 64 MiB is kept whole and more is an error.
    /// Otherwise only the start and the end of a long output are kept.
    pub whole_output: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Exited(i32),
    Signalled(i32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub pid: u32,
    pub status: Status,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Command {
    /// One of our own tools, with messages that we can parse.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), whole_output: true, ..Self::default() }.env("LC_ALL", "C")
    }

    /// The same, for an administrator's tool. An SSH session may lack the sbin folders.
    pub fn system(program: &str) -> Self {
        Self::new(program)
            .env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
    }

    /// A command line that the author of a state wrote.
    pub fn shell(shell: impl Into<OsString>, line: &str) -> Self {
        let program = shell.into();
        // Other shells take the very next word as the command.
        let dashes = (Family::of(&program) == Family::Posix).then_some("--");
        Self { program, ..Self::default() }.arg("-c").args(dashes).arg(line)
    }

    #[must_use]
    pub fn arg(self, argument: impl Into<OsString>) -> Self {
        self.args([argument])
    }

    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    #[must_use]
    pub fn protected(self) -> Self {
        Self { protected: true, ..self }
    }

    /// For people: what a shell is to read, or else the program and its arguments.
    pub(crate) fn line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        match words.as_slice() {
            [_shell, flag, dashes, line] if flag == "-c" && dashes == "--" => line.to_string(),
            [_shell, flag, line] if flag == "-c" && !self.whole_output => line.to_string(),
            _ => words.join(" "),
        }
    }

    /// Fails if the command is stopped, or as `Missing` if it cannot start.
    pub(crate) fn run(&self, attempt: &Attempt) -> Result<Output> {
        crate::services::catch_up(attempt)?;
        self.run_before_reload(attempt)
    }

    /// For a command that cannot notice a reload of systemd that has been put off.
    pub(crate) fn run_before_reload(&self, attempt: &Attempt) -> Result<Output> {
        let shown = attempt.supervisor().shown_of(self);
        attempt.check()?;
        if let Some(report) = REPORT.get() {
            let is_kept = crate::history::is_undoing(attempt);
            report(if is_kept {
                format!("{} (an undo shows no arguments)", self.program.display())
            } else {
                self.line()
            });
        }
        attempt.count_command(|| {
            let logged_in = self.logged_in(attempt)?;
            let command = logged_in.as_ref().unwrap_or(self);
            keeper::run(command.with_exported().as_ref().unwrap_or(command), shown, attempt)
        })
    }

    /// Also fails unless the command exits with 0.
    pub(crate) fn run_checked(&self, attempt: &Attempt) -> Result<Output> {
        self.run(attempt)?.checked(self)
    }
}

impl Output {
    pub fn success(&self) -> bool {
        self.status == Status::Exited(0)
    }

    /// As Salt reports it: a signal is its number, negated.
    pub fn code(&self) -> i32 {
        match self.status {
            Status::Exited(code) => code,
            Status::Signalled(signal) => -signal,
        }
    }

    /// Without trailing white space.
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end().to_owned()
    }

    /// Without trailing white space.
    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim_end().to_owned()
    }

    /// What a failed command had to say: its errors, or else its output.
    pub fn complaint(&self) -> String {
        Some(self.stderr_text())
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| self.stdout_text())
    }

    pub fn checked(self, command: &Command) -> Result<Self> {
        if self.success() {
            return Ok(self);
        }
        let program = command.program.display();
        Err(Failure::new(format!("{program} {}: {}", self.status, self.complaint())))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "exited with status {code}"),
            Self::Signalled(signal) => write!(out, "was ended by signal {signal}"),
        }
    }
}
