use saltmarsh_host_modules::process::Setting;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments, cut};

use super::{Condition, Pace, wait_state};
use crate::arguments::{Validation, ensure};

/// How much of a failed command's last line is given as the reason.
const REASON_LENGTH: usize = 300;

arguments! {
    /// Waits until a shell command succeeds.
    ///
    /// The command should only look, as a dry run also runs it, once.
    ///
    /// ```yaml
    /// ready:
    ///   wait.until:
    ///     - name: curl -fs localhost/health
    ///     - interval: 2
    ///     - timeout: 40s
    /// ```
    pub struct Until {
        /// The command.
        name: String,
        pace: Pace,
        setting: Setting,
    }
}

impl Condition for Until {
    fn check(&self) -> Validation {
        ensure(!self.name.trim().is_empty(), "name", "the command is empty")
    }

    fn goal(&self) -> String {
        format!("`{}` succeeds", self.name.trim_end())
    }

    fn probe(&self, host: &Observer<'_>) -> Result<()> {
        let output = host.probe(&self.setting.command(&self.name, host)?)?;
        if output.success() {
            return Ok(());
        }
        let complaint = output.complaint();
        let last = complaint
            .lines()
            .next_back()
            .map(|line| format!(": {}", cut::start(line, REASON_LENGTH)));
        Err(Failure::new(format!("it {}{}", output.status, last.unwrap_or_default())))
    }
}

wait_state!(Until, "wait.until");
