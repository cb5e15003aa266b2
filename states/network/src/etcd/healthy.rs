use std::sync::Arc;

use saltmarsh_model::arguments;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_network_modules::{RemoteObserver, ServerError, ServerResult};

use super::Connection;
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Waits until every voter serves a linearizable read, and no alarm is raised.
    ///
    /// ```yaml
    /// etcd-is-healthy:
    ///   etcd.healthy:
    ///     - voters: 3
    ///     - wait: 1m
    /// ```
    pub struct Healthy {
        /// Only a label.
        name: String,
        /// There must be at least this many voters.
        voters: usize = 1,
        connection: Connection,
    }
}

impl RemoteState for Healthy {
    const NAME: &'static str = "etcd.healthy";
    /// The voters.
    type Observed = Vec<String>;

    fn validate(&self) -> Result<(), ArgumentError> {
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let health = self.connection.connector(host).await?.health().await?;
        health.require_voters(None)?;
        health.require_no_alarm().await?;
        Ok(health.serving().map(|(member, _)| member.label()).collect())
    }

    fn diff(&self, voters: &Self::Observed) -> ServerResult<RemoteDiff> {
        if voters.len() < self.voters {
            return Err(ServerError::NotYet(format!(
                "there are {} of {} voters",
                voters.len(),
                self.voters
            )));
        }
        let mut voters = voters.clone();
        voters.sort();
        Ok(RemoteDiff::unchanged(format!("every voter is healthy: {}", voters.join(", "))))
    }
}
