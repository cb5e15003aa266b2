//! Which hosts a target expression names.

use std::sync::Arc;

use saltmarsh_model::Map;
use saltmarsh_sls::Target;

use super::{Fleet, Phase, Setback};
use crate::Faults;

impl Fleet {
    /// Connects only to hosts of which the inventory says too little. One that cannot be reached
    /// to find out counts as a match, so that a majority is never taken of too few.
    pub async fn matching(self: &Arc<Self>, target: &Arc<Target>) -> Result<Vec<usize>, Faults> {
        self.matching_during(Phase::States, target).await
    }

    pub(super) async fn matching_during(
        self: &Arc<Self>,
        phase: Phase,
        target: &Arc<Target>,
    ) -> Result<Vec<usize>, Faults> {
        // Of a grain that the inventory hands out, such as `roles`, it is taken to know all.
        let is_declared = |grain: &String| {
            let mut declared = self.members.iter().map(|member| &member.host.grains);
            grain == "id" || declared.any(|grains| grains.field(grain).is_some())
        };
        let guessable = target.grains_read().iter().all(is_declared);
        let all: Vec<usize> = (0..self.size()).collect();
        let matches =
            |fleet: Arc<Self>, host| fleet.matches(host, Arc::clone(target), phase, guessable);
        let gathered = self.gather(&all, matches).await;
        let found =
            gathered.found.into_iter().filter_map(|(host, matches)| matches.then_some(host));
        gathered.faults.or_else(found.collect())
    }

    async fn matches(
        self: Arc<Self>,
        host: usize,
        target: Arc<Target>,
        phase: Phase,
        guessable: bool,
    ) -> Result<bool, Setback> {
        let declared = self.declared_facts(host, Map::new());
        let needs_pillar = target.reads_pillar() && phase != Phase::Pillar;
        if !needs_pillar
            && target.grains_read().iter().all(|grain| declared.grains.field(grain).is_some())
        {
            return Ok(target.matches(&declared));
        }
        let facts = match needs_pillar {
            true => self.facts(host).await,
            false => self.contact(host).await.map(|contact| contact.facts.clone()),
        };
        let guess = match facts {
            Err(Setback::Problem(_)) if !guessable => None,
            Err(Setback::Problem(_)) if needs_pillar => self.with_pillar(host, declared).await.ok(),
            Err(Setback::Problem(_)) => Some(declared),
            known => Some(known?),
        };
        Ok(guess.is_none_or(|facts| target.matches(&facts)))
    }
}
