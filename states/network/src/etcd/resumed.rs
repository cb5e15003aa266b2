use std::sync::Arc;

use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::Site;
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::cluster::Cluster;
use super::unit::{self, Unit};
use crate::patient::if_answered;
use crate::{Diff, Report, State};

arguments! {
    /// Starts a voter that has its data and is stopped, and does not wait for it.
    ///
    /// Members take turns at `etcd.running`, so without this a cluster that is stopped as a whole
    /// would never have a quorum again.
    ///
    /// ```yaml
    /// etcd-resumed:
    ///   etcd.resumed:
    ///     - members: [db1, db2, db3]
    /// ```
    pub struct Resumed {
        /// Only a label.
        name: String,
        cluster: Cluster,
    }
}

impl State for Resumed {
    const NAME: &'static str = "etcd.resumed";
    /// The host, if it is to be started.
    type Observed = Option<Site>;

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Option<Site>> {
        if Unit::observe(&*host).await?.process.is_some() {
            return Ok(None);
        }
        let survey = self.cluster.survey(&host).await?;
        let site = survey.site(host.id())?;
        let Some(data) = site.data else { return Ok(None) };
        let members = async { survey.access(&host).await?.any_voter().await?.members().await };
        let may_be_voter = if_answered(members.await)?.ok().is_none_or(|members| {
            members.iter().any(|member| member.id == data.member && !member.is_learner)
        });
        Ok(may_be_voter.then(|| site.clone()))
    }

    fn diff(&self, stopped: &Option<Site>, _: bool) -> Result<Diff> {
        Ok(match stopped {
            Some(_) => {
                Diff::change("start the stopped member", Map::new().with("service", "start"))
            }
            None => Diff::unchanged("no voter is stopped here"),
        })
    }

    async fn apply(
        &self,
        stopped: Option<Site>,
        diff: Diff,
        host: Arc<dyn Hands>,
    ) -> Result<Report> {
        if let Some(site) = stopped {
            unit::launch(&*host, &site).await?;
        }
        Ok(diff.into())
    }
}
