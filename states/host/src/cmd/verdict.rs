//! Runs a state's command, and decides what its result means.

use saltmarsh_host_modules::process::Output;
use saltmarsh_host_modules::{Action, Actor, Result};
use saltmarsh_model::{Failure, FailureKind, Map, arguments};

use super::stateful;
use crate::{Diff, Report};

arguments! {
    pub struct Verdict {
        /// Exit statuses that count as success, besides 0.
        success_retcodes: Vec<i32>,
        /// The command succeeded if its output holds one of these.
        success_stdout: Vec<String>,
        /// The command succeeded if its error output holds one of these.
        success_stderr: Vec<String>,
        /// The command says whether it changed anything: as JSON, or with a last line such as
        /// `changed=yes comment='why'`.
        stateful: bool = false,
        /// Leaves the output out of the result.
        hide_output: bool = false,
        /// Has no effect: there is no log of commands apart from their results.
        output_loglevel: Option<String>,
        /// Has no effect, for the same reason.
        ignore_retcode: bool = false,
        /// Has no effect: Salt uses a terminal to log output as it comes, and commands here
        /// never have one.
        use_vt: bool = false,
    }
}

impl Verdict {
    pub fn diff(&self, name: &str, action: Action) -> Diff {
        let changes = if self.stateful { Map::new() } else { Map::new().with("cmd", name) };
        let diff = Diff::change(format!("run {}", name.trim_end()), changes, vec![action]);
        Diff { undecided: self.stateful, ..diff }
    }

    pub fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        let output = match diff.actions.as_slice() {
            [Action::Run(command)] => host.run(command),
            [Action::Script(script)] => host.run_script(script),
            _ => return diff.perform(host),
        };
        match output {
            Ok(output) => self.judge(&output, diff.comment),
            // It had started, and may have done part of its work.
            Err(failure) if failure.kind == FailureKind::Stopped && failure.changes.is_empty() => {
                Err(failure.with_changes(diff.changes))
            }
            Err(mut failure) => {
                // One that is stopped comes with what it had printed.
                for stream in ["stdout", "stderr"] {
                    if self.hide_output && failure.changes.field(stream).is_some() {
                        failure.changes.set(stream, "");
                    }
                }
                Err(failure)
            }
        }
    }

    fn judge(&self, output: &Output, comment: String) -> Result<Report> {
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let says = |text: &str, signs: &[String]| signs.iter().any(|sign| text.contains(sign));
        let succeeded = output.success()
            || self.success_retcodes.contains(&output.code())
            || says(&stdout, &self.success_stdout)
            || says(&stderr, &self.success_stderr);
        let visible = |text: &str| if self.hide_output { "" } else { text }.to_owned();
        let mut changes = Map::new()
            .with("pid", output.pid)
            .with("retcode", if succeeded { 0 } else { output.code() })
            .with("stdout", visible(&stdout))
            .with("stderr", visible(&stderr));
        if !succeeded {
            let message = format!("the command {}", output.status);
            return Err(Failure::new(message).with_changes(changes));
        }
        if !self.stateful {
            return Ok(Report { comment, changes });
        }
        let statement = match stateful::parse(&stdout) {
            Ok(statement) => statement,
            Err(message) => return Err(Failure::new(message).with_changes(changes)),
        };
        changes.set("stdout", visible(&statement.output));
        statement.details.into_iter().for_each(|(key, value)| changes.set(key, value));
        Ok(Report {
            comment: statement.comment.unwrap_or(comment),
            changes: if statement.changed { changes } else { Map::new() },
        })
    }
}
