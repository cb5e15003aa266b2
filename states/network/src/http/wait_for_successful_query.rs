use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerError, ServerResult};

use super::Check;
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Asks a URL again and again, from the host, until the answer is as expected.
    ///
    /// ```yaml
    /// healthy:
    ///   http.wait_for_successful_query:
    ///     - name: http://localhost:8080/health
    ///     - status: 200
    ///     - timeout: 40s
    /// ```
    pub struct WaitForSuccessfulQuery {
        check: Check,
        /// Give up after this long, if that is less than the state's `timeout`.
        wait_for: Option<Duration>,
        /// The pause between two requests.
        request_interval | interval: Duration = Duration::from_secs(1),
        /// How long one request may take.
        request_timeout: Duration = Duration::from_secs(10),
    }
}

impl WaitForSuccessfulQuery {
    fn wait(&self) -> Retry {
        let goal = Some(format!("until {}", self.check.goal()));
        Retry { timeout: self.wait_for, interval: self.request_interval, goal }
    }

    /// At most half the wait, so that a silent server is reported as such before that ends.
    fn request_timeout(&self, host: &dyn RemoteObserver) -> Duration {
        let limit = self.wait_for.map_or(host.limit(), |wait_for| wait_for.min(host.limit()));
        self.request_timeout.min((limit / 2).max(Duration::from_millis(500)))
    }
}

impl RemoteState for WaitForSuccessfulQuery {
    const NAME: &'static str = "http.wait_for_successful_query";
    /// What is awaited, if only a real run may ask.
    type Observed = Option<String>;

    fn validate(&self) -> Result<(), ArgumentError> {
        self.check.request().map(drop)
    }

    fn retry(&self) -> Option<Retry> {
        Some(self.wait())
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        if !self.check.only_looks() {
            return Ok(Some(self.wait().describe(&**host, "not asked yet")));
        }
        let obstacle = self.check.observe(&**host, self.request_timeout(&**host)).await?;
        obstacle.map_or(Ok(None), |reason| Err(ServerError::NotYet(reason)))
    }

    fn diff(&self, unasked: &Self::Observed) -> ServerResult<RemoteDiff> {
        Ok(match unasked {
            Some(text) => {
                RemoteDiff { actions: vec![self.check.action()?], ..RemoteDiff::undecided(text) }
            }
            None => RemoteDiff::unchanged(self.check.goal()),
        })
    }

    async fn apply(
        &self,
        unasked: Self::Observed,
        _: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let timeout = self.request_timeout(&*actor.observer());
        if unasked.is_some()
            && let Some(reason) = self.check.perform(actor, timeout).await?
        {
            return Err(ServerError::NotYet(reason));
        }
        Ok(RemoteDiff::unchanged(self.check.goal()).into())
    }
}
