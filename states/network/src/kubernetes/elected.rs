use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments;
use saltmarsh_network_modules::{RemoteObserver, Result, ServerError, ServerResult};

use super::{Access, Name, POLL};
use crate::{RemoteDiff, RemoteState, Retry};

/// A leader renews its lease every two seconds.
const LOOKS: usize = 12;
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

arguments! {
    /// Waits until a lease is renewed, which shows that its holder is at work.
    ///
    /// After the leading controller manager has restarted, none acts for about 15 seconds. A pod
    /// that is evicted meanwhile stays in its Service, whose requests then fail.
    ///
    /// ```yaml
    /// kube-controller-manager:
    ///   kubernetes.elected:
    ///     - timeout: 2m
    /// ```
    pub struct Elected {
        /// The lease.
        name: Name,
        /// The lease's namespace.
        namespace: Name = Name("kube-system".into()),
        access: Access,
    }
}

impl Elected {
    /// Compares no times, as the clocks of hosts may differ.
    async fn renewing_holder(&self, host: &Arc<dyn RemoteObserver>) -> Result<Option<String>> {
        let session = self.access.open(Arc::clone(host)).await?;
        let first = session.lease_holder(&self.namespace.0, &self.name.0).await?;
        for _ in 0..LOOKS {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let now = session.lease_holder(&self.namespace.0, &self.name.0).await?;
            if now != first {
                return Ok(now.map(|(holder, _)| holder));
            }
        }
        Ok(None)
    }
}

impl RemoteState for Elected {
    const NAME: &'static str = "kubernetes.elected";
    type Observed = ();

    fn retry(&self) -> Option<Retry> {
        let goal = Some(format!("until {} has a leader", self.name.0));
        Some(Retry { timeout: None, interval: POLL, goal })
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<()> {
        let holder = self.renewing_holder(host).await.map_err(ServerError::not_yet)?;
        holder.map(drop).ok_or_else(|| ServerError::not_yet("nobody renews its lease"))
    }

    fn diff(&self, (): &()) -> ServerResult<RemoteDiff> {
        Ok(RemoteDiff::unchanged(format!("{} has a leader", self.name.0)))
    }
}
