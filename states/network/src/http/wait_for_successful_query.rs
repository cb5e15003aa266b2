use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments, duration};
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::Check;
use crate::{Diff, Report, State};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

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
    fn limit(&self, host: &dyn Vantage) -> Duration {
        self.wait_for.map_or(host.limit(), |wait_for| wait_for.min(host.limit()))
    }

    fn waiting(&self, host: &dyn Vantage, reason: &str) -> String {
        format!(
            "waiting up to {} until {}: {reason}",
            duration::describe(self.limit(host)),
            self.check.goal()
        )
    }

    /// Why the wait is not over, in full, or `None` if it is.
    async fn look(&self, host: &dyn Vantage) -> Result<Option<String>> {
        // Half the limit, so that a silent server is reported as such before the wait ends.
        let patience =
            self.request_timeout.min((self.limit(host) / 2).max(Duration::from_millis(500)));
        Ok(self.check.obstacle(host, patience).await?.map(|reason| self.waiting(host, &reason)))
    }
}

impl State for WaitForSuccessfulQuery {
    const NAME: &'static str = "http.wait_for_successful_query";
    type Observed = Option<String>;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.check.request().map(drop)
    }

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Option<String>> {
        if self.check.only_looks() {
            self.look(&*host).await
        } else {
            Ok(Some(self.waiting(&*host, "not asked yet")))
        }
    }

    fn diff(&self, waiting: &Option<String>, _: bool) -> Result<Diff> {
        Ok(waiting.as_ref().map_or_else(|| Diff::unchanged(self.check.goal()), Diff::undecided))
    }

    async fn apply(
        &self,
        mut waiting: Option<String>,
        _: Diff,
        host: Arc<dyn Hands>,
    ) -> Result<Report> {
        while let Some(text) = waiting {
            host.report_waiting(text.clone());
            let left =
                self.limit(&*host).saturating_sub(host.limit().saturating_sub(host.remaining()));
            if left.is_zero() && self.wait_for.is_some() {
                return Err(Failure::new(format!("timed out {text}")));
            }
            tokio::time::sleep(self.request_interval.min(left).max(SHORTEST_INTERVAL)).await;
            waiting = self.look(&*host).await?;
        }
        Ok(Diff::unchanged(self.check.goal()).into())
    }
}
