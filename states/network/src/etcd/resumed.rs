use std::sync::Arc;

use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::Site;
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerResult};

use super::cluster::Cluster;
use super::fitness;
use super::unit::{self, Unit};
use crate::wait::if_answered;
use crate::{RemoteDiff, RemoteState};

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

impl RemoteState for Resumed {
    const NAME: &'static str = "etcd.resumed";
    /// The host and its wanted settings, if it is to be started.
    type Observed = Option<(Site, Option<Vec<u8>>)>;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        if Unit::observe(&**host).await?.process.is_some() {
            return Ok(None);
        }
        let survey = self.cluster.survey(host).await?;
        let site = survey.site(host.id())?;
        let Some(data) = site.data else { return Ok(None) };
        let members = async { survey.connector(host).await?.any_voter().await?.members().await };
        let may_be_voter = if_answered(members.await)?.ok().is_none_or(|members| {
            members.iter().any(|member| member.id == data.member && !member.is_learner)
        });
        if !may_be_voter {
            return Ok(None);
        }
        let wanted = unit::wanted_settings(&**host).await?;
        if let Some(wanted) = &wanted {
            fitness::check_start(site, &survey, wanted).await?;
        }
        Ok(Some((site.clone(), wanted)))
    }

    fn diff(&self, stopped: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Some((site, wanted)) = stopped else {
            return Ok(RemoteDiff::unchanged("no voter is stopped here"));
        };
        let (changes, actions) =
            (Map::new().with("service", "start"), unit::launch(site, wanted.as_deref())?);
        Ok(RemoteDiff::change("start the stopped member", changes, actions))
    }

    async fn apply(
        &self,
        _: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        unit::perform_on_host(&diff.actions, actor).await?;
        Ok(diff.into())
    }
}
