//! What keeps a restore from rolling back a cluster that should go on.

use futures_util::future::join_all;
use saltmarsh_model::Failure;
use saltmarsh_network_modules::Result;
use saltmarsh_network_modules::etcd::Restore;

use super::holdings::{Holdings, Standing};
use super::scene::Scene;
use super::{ClusterId, Restored};

impl Restored {
    pub(super) fn replaces(&self, cluster: u64) -> bool {
        self.replace == Some(ClusterId(cluster))
    }

    pub(super) fn refusal(reason: &str, cluster: Option<u64>) -> Failure {
        Failure::new(match cluster {
            Some(id) => format!(
                "{reason}; to lose all that was written since the backup, set `replace: '{id:x}'`"
            ),
            None => format!("{reason}; stop it first"),
        })
    }

    /// The restore that the cluster stems from, unless this source is yet to be restored.
    pub(super) fn done<'a>(&self, scene: &'a Scene) -> Option<(&'a Restore, &'a Holdings)> {
        let digest = scene.source.database.digest();
        scene.current().filter(|(current, holder)| {
            let before = holder.restores.restores.iter().filter(|it| it.time <= current.time);
            !self.replaces(current.cluster) && before.into_iter().any(|it| it.snapshot == digest)
        })
    }

    /// Fails unless the old cluster is known to be without a quorum, or is to be replaced anyway.
    pub(super) async fn check_old_cluster(&self, scene: &Scene, old: &[u64]) -> Result<()> {
        let Scene { layout, own, members, unseen, in_run, .. } = scene;
        let is_majority = |count: usize| count > (members.len() + unseen.len()) / 2;
        if let Some((_, cause)) = unseen.first() {
            let ids = unseen.iter().map(|(id, _)| &**id).collect::<Vec<_>>().join(", ");
            if is_majority(unseen.len()) {
                return Err(Failure::new(format!(
                    "{ids} may still have a quorum, and cannot be inspected ({cause}); make sure \
                     that they are off, and take them out of the members"
                )));
            }
            let digest = scene.source.database.digest();
            let earlier = scene.earlier().restores.pop().filter(|it| it.snapshot == digest);
            if let Some(earlier) = earlier.filter(|it| !self.replaces(it.cluster)) {
                let reason = format!("this was restored before, and {ids} may have that cluster");
                return Err(Self::refusal(&reason, Some(earlier.cluster)));
            }
            own.host.warn(format!("{ids} cannot be stopped; apply the restore again once it can"));
        }

        let outsiders = in_run.iter().filter(|id| !layout.members.contains(id)).cloned().collect();
        let (outsiders, _) = Holdings::of_all(&*own.host, outsiders, layout).await;
        let hosts: Vec<_> =
            members.iter().chain(outsiders.iter().filter(|it| it.holds_any_of(old))).collect();
        let standings = join_all(hosts.iter().map(|it| it.standing(layout))).await;
        let mut unknown = Vec::new();
        for (host, standing) in hosts.iter().zip(standings) {
            match standing {
                Standing::Serving(cluster) if !self.replaces(cluster) => {
                    let reason = format!("the cluster has a quorum, and {} serves", host.id());
                    return Err(Self::refusal(&reason, Some(cluster)));
                }
                Standing::Unknown(cause) if !host.cluster.is_some_and(|it| self.replaces(it)) => {
                    unknown.push((host, cause));
                }
                _ => {}
            }
        }
        if let Some((host, cause)) = unknown.first().filter(|_| is_majority(unknown.len())) {
            let reason = format!("etcd listens on {} and may have a quorum: {cause}", host.id());
            return Err(Self::refusal(&reason, host.cluster));
        }
        for member in members {
            let id = member.id();
            if member.has_data && !in_run.iter().any(|it| it == id) {
                return Err(Failure::new(format!(
                    "{id} has old data, and this run would not set it aside; target all members"
                )));
            }
            if member.runs_foreign_etcd().await {
                let reason = format!("{id} runs another etcd, which holds keys");
                return Err(Self::refusal(&reason, None));
            }
        }
        Ok(())
    }
}
