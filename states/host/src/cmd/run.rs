use saltmarsh_host_modules::process::{Command, Setting};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::verdict::Verdict;
use crate::{Diff, Report, State};

arguments! {
    /// Runs a shell command.
    ///
    /// It runs every time, unless `creates`, `unless`, `onlyif` or `onchanges` holds it back.
    ///
    /// ```yaml
    /// make-key:
    ///   cmd.run:
    ///     - name: ssh-keygen -t ed25519 -N '' -f /etc/deploy-key
    ///     - creates: /etc/deploy-key
    /// ```
    pub struct Run {
        /// The command.
        name: String,
        setting: Setting,
        /// The command's input.
        stdin: Option<String>,
        /// Starts the command and does not wait for it. Its output is discarded.
        bg: bool = false,
        verdict: Verdict,
    }
}

impl Run {
    fn line(&self) -> String {
        let name = &self.name;
        match (self.bg, &self.stdin) {
            (false, _) => name.clone(),
            (true, None) => format!("({name}\n) >/dev/null 2>&1 &"),
            // A shell gives a background job no input, so that is read first. The dot keeps its
            // last newlines.
            (true, Some(_)) => format!(
                "saltmarsh_input=$(command -p cat; echo .)\n\
                 (printf %s \"${{saltmarsh_input%.}}\" | ({name}\n)) >/dev/null 2>&1 &"
            ),
        }
    }
}

impl State for Run {
    const NAME: &'static str = "cmd.run";
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = Command;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Command> {
        Ok(self.setting.command(&self.line(), host)?.stdin(self.stdin.clone().unwrap_or_default()))
    }

    fn diff(&self, command: Command) -> Result<Diff> {
        Ok(self.verdict.diff(&self.name, Action::Run(command)))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.verdict.apply(diff, host)
    }
}
