//! What a run is asked to do.

use std::time::Duration;

use saltmarsh_model::program::Mode;
use saltmarsh_model::promise::Promise;

pub enum Intent {
    DryRun,
    /// A dry run under the hosts' locks, which it keeps for the apply that follows.
    Verify,
    Apply,
    /// Each step may do only what its promise says.
    Keep(Vec<Vec<Promise>>),
}

impl Intent {
    pub fn mode(&self) -> Mode {
        if matches!(self, Self::Apply | Self::Keep(_)) { Mode::Apply } else { Mode::DryRun }
    }
}

pub struct RunOptions {
    pub intent: Intent,
    /// The id of the saved plan that is being verified or kept.
    pub plan: Option<String>,
    /// Who is running this and since when, for anyone who finds a host locked.
    pub holder: String,
    pub deadline: Option<Duration>,
}
