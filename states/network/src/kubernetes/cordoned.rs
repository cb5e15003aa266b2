use std::sync::Arc;

use saltmarsh_model::arguments;
use saltmarsh_network_modules::kubernetes::Cluster;
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::{Access, Name, cordon_change};
use crate::{Diff, Report, State};

arguments! {
    /// Keeps new pods off a node. Those that run there stay.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.cordoned: []
    /// ```
    pub struct Cordoned {
        /// The node.
        name: Name,
        access: Access,
    }
}

impl State for Cordoned {
    const NAME: &'static str = "kubernetes.cordoned";
    type Observed = (Cluster, bool);

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Self::Observed> {
        self.access.open_at(&self.name, host).await
    }

    fn diff(&self, (_, cordoned): &Self::Observed, _: bool) -> Result<Diff> {
        Ok(match cordoned {
            true => Diff::unchanged(format!("{} is cordoned", self.name.0)),
            false => Diff::change(format!("cordon {}", self.name.0), cordon_change(true)),
        })
    }

    async fn apply(
        &self,
        (cluster, cordoned): Self::Observed,
        diff: Diff,
        _: Arc<dyn Hands>,
    ) -> Result<Report> {
        if !cordoned {
            cluster.set_cordoned(&self.name.0, true).await?;
        }
        Ok(diff.into())
    }
}
