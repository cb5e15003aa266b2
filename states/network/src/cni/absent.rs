use std::sync::Arc;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, Server, ServerError, ServerResult};

use super::claims::{Ledger, PREFIX};
use super::configured::Configured;
use crate::contract::perform;
use crate::etcd::Connection;
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Frees the pod subnet of a host that has left. That host is not contacted.
    ///
    /// The other hosts drop their routes to it at their next `cni.configured`. It is refused while
    /// the host has that state in the same run.
    ///
    /// ```yaml
    /// node5:
    ///   cni.absent
    /// ```
    pub struct Absent {
        /// The host's id.
        name: String,
        /// Where in etcd the claims are.
        prefix: String = PREFIX.to_owned(),
        connection: Connection,
    }
}

impl Absent {
    /// The hosts whose subnets this run frees, among the claims of `state`.
    pub fn leavers(host: &dyn RemoteObserver, state: &Configured) -> Vec<String> {
        let all = host.states_of(Self::NAME).into_iter();
        let all = all.filter_map(|(_, arguments)| Self::parse(&arguments).ok());
        all.filter(|it| it.shares_prefix(state)).map(|it| it.name).collect()
    }

    fn shares_prefix(&self, state: &Configured) -> bool {
        self.prefix.trim_end_matches('/') == state.prefix.trim_end_matches('/')
    }

    fn would_claim_again(&self, host: &dyn RemoteObserver) -> bool {
        let own = host.states_of(Configured::NAME).into_iter().filter(|(id, _)| *id == self.name);
        own.filter_map(|(_, arguments)| Configured::parse(&arguments).ok())
            .any(|it| self.shares_prefix(&it) && it.connection.is_like(&self.connection))
    }
}

impl RemoteState for Absent {
    const NAME: &'static str = "cni.absent";
    type Observed = (Ledger, Server);

    fn validate(&self) -> Result<(), ArgumentError> {
        if self.name.is_empty() {
            return Err(ArgumentError::new("name", "`name` cannot be empty"));
        }
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        if self.would_claim_again(&**host) {
            return Err(ServerError::fatal(format!(
                "{} has cni.configured in this run, so its subnet is still in use",
                self.name
            )));
        }
        let session = self.connection.session(host).await?;
        Ok((Ledger::read(&session, &self.prefix, &**host).await?, Server::Etcd(session)))
    }

    fn diff(&self, (ledger, _): &Self::Observed) -> ServerResult<RemoteDiff> {
        let actions: Vec<_> = ledger.release(&self.name).into_iter().map(Into::into).collect();
        if actions.is_empty() {
            return Ok(RemoteDiff::unchanged(format!("{} has no subnet", self.name)));
        }
        let claim = ledger.claims.get(&self.name);
        let freed =
            claim.map_or("a subnet that it had reserved".into(), |it| it.subnet.to_string());
        let comment = format!("free the subnet of {}", self.name);
        Ok(RemoteDiff::change(comment, Map::new().with("freed", freed), actions).destructive())
    }

    async fn apply(
        &self,
        (_, server): Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        perform(diff, server, actor).await
    }
}
