use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::Health;
use saltmarsh_network_modules::{Hands, Setback, Try, Vantage};

use super::Connection;
use crate::Diff;
use crate::patient::Patient;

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

impl Patient for Healthy {
    const NAME: &'static str = "etcd.healthy";
    /// The voters.
    type Plan = Vec<String>;

    fn validate(&self) -> Result<(), ArgumentError> {
        self.connection.validate()
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Vec<String>> {
        let health = Health::check(&self.connection.access(host).await?).await?;
        health.require_voters(None)?;
        health.require_no_alarm().await?;
        let mut voters: Vec<_> = health.serving().map(|(member, _)| member.label()).collect();
        if voters.len() < self.voters {
            return Err(Setback::NotYet(format!(
                "there are {} of {} voters",
                voters.len(),
                self.voters
            )));
        }
        voters.sort();
        Ok(voters)
    }

    fn describe(&self, voters: &Vec<String>) -> Diff {
        Diff::unchanged(format!("every voter is healthy: {}", voters.join(", ")))
    }

    async fn act(&self, _: Vec<String>, _: &dyn Hands, _: &mut Map) -> Try<()> {
        Ok(())
    }
}
