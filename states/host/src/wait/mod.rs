//! `wait.*`: states that hold back those that require them. A wait is never a change.

pub mod file;
pub mod port;
pub mod until;

use std::time::Duration;

use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::{FailureKind, Map, arguments, duration};

use crate::arguments::Validation;
use crate::{Diff, Report};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

arguments! {
    pub struct Pace {
        /// The pause between two looks. The state's `timeout` bounds the whole wait.
        interval: Duration = Duration::from_secs(1),
    }
}

trait Condition {
    fn check(&self) -> Validation;

    /// Completes "waiting until".
    fn goal(&self) -> String;

    /// Fails, with the reason, while the condition does not hold.
    fn probe(&self, host: &Observer<'_>) -> Result<()>;

    /// Probes once. Only the end of the attempt is a failure; otherwise `Some` is the reason.
    fn obstacle(&self, host: &Observer<'_>) -> Result<Option<String>> {
        match self.probe(host) {
            Ok(()) => Ok(None),
            Err(failure) if failure.kind == FailureKind::Stopped => Err(host
                .attempt
                .check()
                .err()
                .filter(|it| !it.message.is_empty())
                .unwrap_or(failure)),
            Err(failure) => Ok(Some(failure.message)),
        }
    }

    /// Why the wait is not over, in full, or `None` if it is.
    fn look(&self, host: &Observer<'_>) -> Result<Option<String>> {
        let limit = duration::describe(host.attempt.limit());
        let obstacle = self.obstacle(host)?;
        Ok(obstacle.map(|reason| format!("waiting up to {limit} until {}: {reason}", self.goal())))
    }

    fn forecast(&self, waiting: Option<String>) -> Diff {
        Diff {
            undecided: waiting.is_some(),
            ..Diff::unchanged(waiting.unwrap_or_else(|| self.goal()))
        }
    }

    fn wait(&self, diff: Diff, pace: &Pace, host: &Actor<'_>) -> Result<Report> {
        let host = &host.observer;
        let mut waiting = diff.undecided.then_some(diff.comment);
        while let Some(text) = waiting {
            host.attempt.report_waiting(text);
            host.attempt.sleep(pace.interval.max(SHORTEST_INTERVAL))?;
            waiting = self.look(host)?;
        }
        Ok(Report { comment: self.goal(), changes: Map::new() })
    }
}

/// Implements `State` for a [`Condition`] that has a `pace`.
macro_rules! wait_state {
    ($state:ident, $name:literal) => {
        impl crate::State for $state {
            const NAME: &'static str = $name;
            type Supplied = ();
            type Observed = Option<String>;

            fn validate(&self) -> crate::arguments::Validation {
                self.check()
            }

            fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<String>> {
                self.look(host)
            }

            fn diff(&self, waiting: Option<String>) -> Result<crate::Diff> {
                Ok(self.forecast(waiting))
            }

            fn apply(
                &self,
                diff: crate::Diff,
                host: &saltmarsh_host_modules::Actor<'_>,
            ) -> Result<crate::Report> {
                self.wait(diff, &self.pace, host)
            }
        }
    };
}

use wait_state;
