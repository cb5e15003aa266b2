//! The exit codes, which scripts are written against.

use std::process::ExitCode;

use saltmarsh_fleet::event::Stop;
use saltmarsh_fleet::report::Report;
use saltmarsh_model::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A state failed or timed out, its outcome is unknown, or the results could not be written.
    Failed = 1,
    /// `plan` only.
    Changes = 2,
    /// Bad usage, or the input did not compile. Nothing was changed.
    BadInput = 3,
    /// A host was unreachable or locked, and no state failed on its own account.
    Unreachable = 4,
    /// The plan is stale, or a state could not keep to it.
    Stale = 5,
    Interrupted = 130,
}

impl Exit {
    pub fn of_plan(report: &Report) -> Self {
        match Self::of(report) {
            Self::Done if report.any(|status| status.result().is_none()) => Self::Changes,
            exit => exit,
        }
    }

    pub fn of(report: &Report) -> Self {
        let has_problem = report.hosts.iter().any(|host| host.problem.is_some());
        let failed = report.any(Status::is_failure);
        match report.stop {
            Some(Stop::Drain | Stop::Cancel) => Self::Interrupted,
            _ if report.any(|status| status == Status::Drifted) => Self::Stale,
            Some(Stop::Deadline) if failed => Self::Failed,
            _ if report.any(Status::is_root_failure) => Self::Failed,
            _ if report.hosts.iter().flat_map(|it| &it.problem).any(|it| it.is_lockout()) => {
                Self::Failed
            }
            // A host outside the target matters only if something was blocked for want of it.
            _ if has_problem && (failed || report.targets().any(|host| host.problem.is_some())) => {
                Self::Unreachable
            }
            _ if failed => Self::Failed,
            _ => Self::Done,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
