//! Waiting for a server that is not ready.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use saltmarsh_model::{Failure, duration};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerError, ServerResult};
use tokio::time::Instant;

pub const ETCD_INTERVAL: Duration = Duration::from_millis(400);
const MIN_INTERVAL: Duration = Duration::from_millis(10);
const SLOW: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Retry {
    /// Without one, the state's own `timeout` ends the wait.
    pub timeout: Option<Duration>,
    pub interval: Duration,
    /// For a state that is a wait: what for, such as "until the API server is ready".
    pub goal: Option<String>,
}

impl Retry {
    pub(crate) fn for_etcd(timeout: Duration) -> Self {
        Self { timeout: Some(timeout), interval: ETCD_INTERVAL, goal: None }
    }

    pub(crate) fn describe(&self, host: &dyn RemoteObserver, reason: &str) -> String {
        let limit = duration::describe(self.timeout.unwrap_or(Duration::MAX).min(host.limit()));
        match &self.goal {
            Some(goal) => format!("waiting up to {limit} {goal}: {reason}"),
            None => format!("waiting up to {limit}: {reason}"),
        }
    }
}

/// A bounded wait that says so.
pub struct Wait<'a> {
    host: &'a dyn RemoteObserver,
    retry: Retry,
    began: Instant,
    /// What it has said last. It is empty until the first pause.
    said: Mutex<String>,
}

impl<'a> Wait<'a> {
    pub fn new(retry: Retry, host: &'a dyn RemoteObserver, began: Instant) -> Self {
        Self { host, retry, began, said: Mutex::default() }
    }

    /// Pauses before another attempt, or fails if there is to be none.
    pub async fn pause(&self, error: ServerError) -> Result<()> {
        let reason = match error {
            ServerError::Fatal(failure) => return Err(failure),
            ServerError::NotYet(reason) => reason,
        };
        let timeout = self.retry.timeout.unwrap_or(Duration::MAX);
        let left = timeout.saturating_sub(self.began.elapsed());
        // A first attempt that used up the time still gets a second.
        if timeout.is_zero() || left.is_zero() && !self.said().is_empty() {
            return Err(Failure::new(match self.retry.goal {
                Some(_) => format!("timed out {}", self.retry.describe(self.host, &reason)),
                None => {
                    format!("timed out after waiting {}: {reason}", duration::describe(timeout))
                }
            }));
        }
        self.say(&reason);
        tokio::time::sleep(self.retry.interval.min(left).max(MIN_INTERVAL)).await;
        Ok(())
    }

    pub fn say(&self, reason: &str) {
        let text = self.retry.describe(self.host, reason);
        self.said.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&text);
        self.host.report_waiting(text);
    }

    pub fn said(&self) -> String {
        self.said.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// For callers to whom a cluster that does not answer is no failure.
pub fn if_answered<T>(result: ServerResult<T>) -> Result<std::result::Result<T, String>> {
    match result {
        Ok(answer) => Ok(Ok(answer)),
        Err(ServerError::NotYet(reason)) => Ok(Err(reason)),
        Err(ServerError::Fatal(failure)) => Err(failure),
    }
}

/// Gives a timeout its reason, without a line of progress for every answer that is prompt.
pub async fn mention_if_slow<T>(host: &dyn RemoteObserver, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(seen) = tokio::time::timeout(SLOW.min(host.remaining() / 2), &mut work).await {
        return seen;
    }
    host.report_waiting(Retry::for_etcd(host.limit()).describe(host, "no answer from etcd yet"));
    work.await
}
