//! A program that prints an inventory.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_host_modules::process::{Command, dismiss_idle_keeper};
use saltmarsh_host_modules::{Attempt, Host};
use saltmarsh_model::{Diagnostic, FailureKind, duration};

use super::document::Source;

const TIMEOUT_VARIABLE: &str = "SALTMARSH_INVENTORY_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Script {
    path: PathBuf,
    /// All calls share one deadline.
    attempt: Result<Attempt, String>,
}

impl Script {
    /// The execute bit alone is not enough: some file systems set it on every file.
    pub fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let executable = metadata.is_file() && metadata.permissions().mode() & 0o111 != 0;
        (executable && starts_like_program(path))
            .then(|| Self { path: path.to_owned(), attempt: timeout().map(Attempt::unsupervised) })
    }

    pub fn list(&self) -> Result<Source, Diagnostic> {
        self.call(&["--list"])
    }

    pub fn variables_of(&self, host: &str) -> Result<Source, Diagnostic> {
        self.call(&["--host", host])
    }

    fn call(&self, arguments: &[&str]) -> Result<Source, Diagnostic> {
        let attempt = self.attempt.as_ref().map_err(Diagnostic::error)?;
        let call = format!("{} {}", self.path.display(), arguments.join(" "));
        // A bare name would be looked up in PATH.
        let program = Path::new(".").join(&self.path).into();
        let command = Command { program, whole_output: true, ..Command::default() }.args(arguments);
        let output = Host::default().observer(attempt).probe(&command);
        dismiss_idle_keeper();
        let output = output.map_err(|failure| {
            if failure.kind != FailureKind::Stopped {
                return Diagnostic::error(format!("cannot run the inventory `{call}`: {failure}"));
            }
            Diagnostic::error(format!("the inventory `{call}` timed out"))
                .help(format!("set {TIMEOUT_VARIABLE} to give it longer"))
        })?;
        if !output.success() {
            let (status, complaint) = (output.status, output.complaint());
            return Err(Diagnostic::error(format!("the inventory `{call}` {status}: {complaint}")));
        }
        if output.stdout.trim_ascii().is_empty() {
            return Err(Diagnostic::error(format!("the inventory `{call}` printed nothing")));
        }
        Source::decode(&format!("output of `{call}`"), &output.stdout)
    }
}

/// A roster's `#!jinja|yaml` does not count.
pub(super) fn is_program(start: &[u8]) -> bool {
    let interpreter = start.strip_prefix(b"#!").map(<[u8]>::trim_ascii_start);
    start.starts_with(b"\x7fELF") || interpreter.is_some_and(|path| path.starts_with(b"/"))
}

fn starts_like_program(path: &Path) -> bool {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(16).read_to_end(&mut start)).is_ok()
        && is_program(&start)
}

fn timeout() -> Result<Duration, String> {
    match std::env::var(TIMEOUT_VARIABLE) {
        Ok(text) => duration::parse(&text).map_err(|cause| format!("{TIMEOUT_VARIABLE}: {cause}")),
        Err(_) => Ok(DEFAULT_TIMEOUT),
    }
}
