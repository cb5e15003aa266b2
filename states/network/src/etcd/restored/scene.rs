//! What a restore goes by.

use saltmarsh_model::Failure;
use saltmarsh_network_modules::etcd::{Layout, Restore, Restores};

use super::holdings::Holdings;
use super::source::Source;

/// The hosts and the source, as every host of the run sees them.
pub struct Scene {
    pub layout: Layout,
    pub own: Holdings,
    /// In inventory order.
    pub members: Vec<Holdings>,
    pub unseen: Vec<(String, Failure)>,
    /// The hosts that have this state.
    pub in_run: Vec<String>,
    pub source: Source,
}

impl Scene {
    pub fn is_member(&self) -> bool {
        self.layout.members.iter().any(|id| id == self.own.id())
    }

    /// The latest restore whose data a member has, and that member.
    pub fn current(&self) -> Option<(&Restore, &Holdings)> {
        let all = self.members.iter().filter_map(|it| Some((it.restore()?, it)));
        all.min_by_key(|(restore, _)| std::cmp::Reverse(restore.time))
    }

    pub fn earlier(&self) -> Restores {
        let all = self.members.iter().flat_map(|it| it.restores.restores.clone());
        let mut restores: Vec<_> = all.collect();
        restores.sort_by_key(|it| (it.time, it.cluster));
        restores.dedup();
        Restores { restores }
    }

    /// Every cluster that the members or the source tell of.
    pub fn old_clusters(&self) -> Vec<u64> {
        let told = |it: &Holdings| [it.cluster, it.record.as_ref().and_then(|it| it.cluster)];
        let mut all: Vec<_> = self.members.iter().flat_map(told).flatten().collect();
        all.extend(self.source.cluster);
        for restore in self.earlier().restores {
            all.extend(restore.replaced.into_iter().chain([restore.cluster]));
        }
        all.sort_unstable();
        all.dedup();
        all
    }
}
