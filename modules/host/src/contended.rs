//! Runs tools that fail when another program holds their lock.

use std::time::Duration;

use saltmarsh_model::{FailureKind, duration};

use crate::process::{Command, Output};
use crate::{Attempt, Result};

const PAUSE: Duration = Duration::from_secs(1);

/// Runs `command` until no line of its errors holds one of the `signs` that `lock` is taken. That
/// line, which usually names the holder, is what the admin sees meanwhile.
pub(crate) fn run_when_free(
    command: &Command,
    lock: &str,
    signs: &[&str],
    attempt: &Attempt,
) -> Result<Output> {
    wait_until_free(command, lock, signs, attempt)?.checked(command)
}

/// The same, for a caller that judges the exit status itself.
pub(crate) fn wait_until_free(
    command: &Command,
    lock: &str,
    signs: &[&str],
    attempt: &Attempt,
) -> Result<Output> {
    let limit = duration::describe(attempt.limit());
    let mut waited = false;
    loop {
        let output = command.run(attempt).map_err(|failure| match attempt.check() {
            Err(with_reason) if waited && failure.kind == FailureKind::Stopped => with_reason,
            _ => failure,
        })?;
        let errors = output.stderr_text();
        match errors.lines().find(|line| signs.iter().any(|sign| line.contains(sign))) {
            Some(reason) if !output.success() => {
                attempt.report_waiting(format!("waiting up to {limit} for {lock}: {reason}"));
                attempt.sleep(PAUSE)?;
                waited = true;
            }
            _ => return Ok(output),
        }
    }
}
