//! What came of a state.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It already held, or a guard said not to run it.
    Unchanged,
    Changed,
    /// Its `onchanges`, `onfail` or `prereq` did not call for it.
    Skipped,
    /// A listener that heard nothing. It is not reported.
    Dormant,
    /// Dry run: a real run would change something.
    WouldChange,
    /// Dry run: what a real run would do cannot be known yet.
    Undecided,
    Failed,
    TimedOut,
    /// Ended half-way by an interrupt or by the run's deadline.
    Cancelled,
    /// It was running when its host was lost.
    Unknown,
    /// It was not run, as it would have made a change that the plan did not announce.
    Drifted,
    /// A requisite failed, or its rollout stopped.
    Blocked,
    /// The run ended, or its host was lost, before its turn.
    NotRun,
    /// It comes after a `failhard` failure. As in Salt, JSON leaves it out.
    Abandoned,
}

impl Status {
    pub fn forecast(undecided: bool, changes: bool) -> Self {
        match (undecided, changes) {
            (true, _) => Self::Undecided,
            (false, true) => Self::WouldChange,
            (false, false) => Self::Unchanged,
        }
    }

    /// Salt's `result`.
    pub fn result(self) -> Option<bool> {
        match self {
            Self::Unchanged | Self::Changed | Self::Skipped | Self::Dormant => Some(true),
            Self::WouldChange | Self::Undecided => None,
            _ => Some(false),
        }
    }

    pub fn is_failure(self) -> bool {
        self.result() == Some(false)
    }

    /// It failed on its own account, not because something else did.
    pub fn is_root_failure(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::TimedOut | Self::Cancelled | Self::Unknown | Self::Drifted
        )
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unchanged | Self::Dormant => "unchanged",
            Self::Changed => "changed",
            Self::Skipped => "skipped",
            Self::WouldChange => "to change",
            Self::Undecided => "not known yet",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
            Self::Unknown => "outcome unknown",
            Self::Drifted => "not as planned",
            Self::Blocked => "blocked",
            Self::NotRun | Self::Abandoned => "not run",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub comment: String,
    pub changes: Map,
    /// Something is removed or stopped.
    pub destructive: bool,
    /// Dry run: what the forecast hangs on, such as "runs if migrate fails".
    pub caveat: Option<String>,
    pub duration: Duration,
}

impl Outcome {
    /// Starts a caveat that says whose forecast this is, and that so hides no other.
    pub const FORECAST_BY: &str = "forecast by ";

    pub fn new(status: Status, comment: impl Into<String>) -> Self {
        Self {
            status,
            comment: comment.into(),
            changes: Map::new(),
            destructive: false,
            caveat: None,
            duration: Duration::ZERO,
        }
    }

    /// A success, which counts as a change if there are any.
    pub fn applied(comment: impl Into<String>, changes: Map) -> Self {
        let status = if changes.is_empty() { Status::Unchanged } else { Status::Changed };
        Self { changes, ..Self::new(status, comment) }
    }

    pub fn standing(&self) -> Standing {
        let status = self.status;
        Standing {
            failed: status.is_failure(),
            changed: !self.changes.is_empty(),
            ran: !matches!(status, Status::Skipped | Status::Dormant | Status::Blocked),
            pending: status.result().is_none(),
            doubtful: self.caveat.is_some() || status == Status::Undecided,
        }
    }
}

/// All that a requisite needs to know of its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub failed: bool,
    pub changed: bool,
    /// Its requisites let it run.
    pub ran: bool,
    /// Dry run: it has work to do, which may yet fail.
    pub pending: bool,
    /// Dry run: whether it changes is not certain.
    pub doubtful: bool,
}
