//! States whose server may need a moment: they look, act, and look again until it works.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Failure, Map, duration};
use saltmarsh_network_modules::{Hands, Result, Setback, Try, Vantage};
use tokio::time::Instant;

use crate::{Diff, Report, State};

pub const PAUSE: Duration = Duration::from_millis(400);
const SLOW: Duration = Duration::from_secs(2);

/// A dry run looks once. If the server is not ready, the outcome is not known yet.
pub trait Patient: Arguments + Send + Sync + 'static {
    const NAME: &'static str;

    type Plan: Send + Sync;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        Ok(())
    }

    /// For how long a setback is borne.
    fn patience(&self) -> Duration;

    /// Must not change anything.
    fn look(&self, host: &Arc<dyn Vantage>) -> impl Future<Output = Try<Self::Plan>> + Send;

    /// Pure.
    fn describe(&self, plan: &Self::Plan) -> Diff;

    /// Called only if there are changes. `done` takes those that a later failure would not undo.
    fn act(
        &self,
        plan: Self::Plan,
        host: &dyn Hands,
        done: &mut Map,
    ) -> impl Future<Output = Try<()>> + Send;
}

impl<P: Patient> State for P {
    const NAME: &'static str = <P as Patient>::NAME;
    type Observed = Try<P::Plan>;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        Patient::validate(self)
    }

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Self::Observed> {
        Ok(mention_if_slow(&*host, self.look(&host)).await)
    }

    fn diff(&self, observed: &Self::Observed, _: bool) -> Result<Diff> {
        match observed {
            Ok(plan) => Ok(self.describe(plan)),
            Err(Setback::NotYet(reason)) => Ok(Diff::undecided(reason)),
            Err(Setback::Fatal(failure)) => Err(failure.clone()),
        }
    }

    async fn apply(
        &self,
        mut seen: Self::Observed,
        _: Diff,
        host: Arc<dyn Hands>,
    ) -> Result<Report> {
        let vantage = Arc::clone(&host) as Arc<dyn Vantage>;
        let wait = Wait::begin(self.patience(), &*vantage);
        // A request that timed out may have taken effect, and must then count as our change.
        let (mut attempted, mut done) = (Report::default(), Map::new());
        loop {
            let setback = match seen {
                Err(setback) => setback,
                Ok(plan) => {
                    let Diff { comment, changes, .. } = self.describe(&plan);
                    let is_met = changes.is_empty();
                    attempted.comment = comment;
                    attempted.changes.extend(changes);
                    match if is_met { Ok(()) } else { self.act(plan, &*host, &mut done).await } {
                        Ok(()) => return Ok(attempted),
                        Err(setback) => setback,
                    }
                }
            };
            wait.bear(setback).await.map_err(|failure| failure.with_changes(done.clone()))?;
            seen = self.look(&vantage).await;
        }
    }
}

/// For callers to whom a cluster that does not answer is no failure.
pub fn if_answered<T>(tried: Try<T>) -> Result<std::result::Result<T, String>> {
    match tried {
        Ok(answer) => Ok(Ok(answer)),
        Err(Setback::NotYet(reason)) => Ok(Err(reason)),
        Err(Setback::Fatal(failure)) => Err(failure),
    }
}

/// Gives a timeout its reason, without a line of progress for every look that is prompt.
pub async fn mention_if_slow<T>(host: &dyn Vantage, look: impl Future<Output = T>) -> T {
    let mut look = std::pin::pin!(look);
    if let Ok(seen) = tokio::time::timeout(SLOW.min(host.remaining() / 2), &mut look).await {
        return seen;
    }
    host.report_waiting(waiting(host.limit(), host, "no answer from etcd yet"));
    look.await
}

/// A bounded wait that says so.
pub struct Wait<'a> {
    host: &'a dyn Vantage,
    patience: Duration,
    began: Instant,
}

impl<'a> Wait<'a> {
    pub fn begin(patience: Duration, host: &'a dyn Vantage) -> Self {
        Self { host, patience, began: Instant::now() }
    }

    /// Pauses before another try, or fails if there is to be none.
    pub async fn bear(&self, setback: Setback) -> Result<()> {
        let reason = match setback {
            Setback::Fatal(failure) => return Err(failure),
            Setback::NotYet(reason) => reason,
        };
        if self.began.elapsed() >= self.patience {
            let waited = duration::describe(self.patience);
            return Err(Failure::new(format!("timed out after waiting {waited}: {reason}")));
        }
        self.host.report_waiting(waiting(self.patience, self.host, &reason));
        tokio::time::sleep(PAUSE).await;
        Ok(())
    }
}

fn waiting(patience: Duration, host: &dyn Vantage, reason: &str) -> String {
    format!("waiting up to {}: {reason}", duration::describe(patience.min(host.limit())))
}
