use std::sync::Arc;

use saltmarsh_model::arguments;
use saltmarsh_network_modules::kubernetes::Cluster;
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::{Access, Name, cordon_change};
use crate::{Diff, Report, State};

arguments! {
    /// Lets new pods onto a node.
    ///
    /// If the same run cordons or drains the node, `watch` that state. A plan then shows the
    /// uncordon too, although the node is not cordoned yet.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.uncordoned: []
    /// ```
    pub struct Uncordoned {
        /// The node.
        name: Name,
        access: Access,
    }
}

impl Uncordoned {
    fn unchanged(&self) -> Diff {
        Diff::unchanged(format!("{} is not cordoned", self.name.0))
    }
}

impl State for Uncordoned {
    const NAME: &'static str = "kubernetes.uncordoned";
    const REACTS: bool = true;
    type Observed = (Cluster, bool);

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Self::Observed> {
        self.access.open_at(&self.name, host).await
    }

    fn diff(&self, (_, cordoned): &Self::Observed, watched_change: bool) -> Result<Diff> {
        Ok(match *cordoned || watched_change {
            true => Diff::change(format!("uncordon {}", self.name.0), cordon_change(false)),
            false => self.unchanged(),
        })
    }

    async fn apply(
        &self,
        (cluster, cordoned): Self::Observed,
        diff: Diff,
        _: Arc<dyn Hands>,
    ) -> Result<Report> {
        if !cordoned {
            return Ok(self.unchanged().into());
        }
        cluster.set_cordoned(&self.name.0, false).await?;
        Ok(diff.into())
    }
}
