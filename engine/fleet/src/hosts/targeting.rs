//! Which hosts a target expression names.

use std::collections::HashSet;
use std::sync::Arc;

use saltmarsh_model::Map;
use saltmarsh_sls::Target;

use super::{Fleet, HostError, Phase};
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
        let declared = self.entries.iter().flat_map(|entry| entry.host.grains.keys());
        let handed_out = Arc::new(declared.map(ToString::to_string).collect());
        let all: Vec<usize> = (0..self.size()).collect();
        let matches = |fleet: Arc<Self>, host| {
            fleet.matches(host, Arc::clone(target), phase, Arc::clone(&handed_out))
        };
        let gathered = self.gather(&all, matches).await;
        let found =
            gathered.found.into_iter().filter_map(|(host, matches)| matches.then_some(host));
        gathered.faults.or_else(found.collect())
    }

    /// `handed_out` holds the grains that the inventory gives to any host, such as `roles`.
    async fn matches(
        self: Arc<Self>,
        host: usize,
        target: Arc<Target>,
        phase: Phase,
        handed_out: Arc<HashSet<String>>,
    ) -> Result<bool, HostError> {
        let declared = self.declared_facts(host, Map::new());
        let is_declared = |grain: &str| declared.grains.field(grain).is_some();
        let has_pillar = phase == Phase::Pillar;
        if let Some(matches) = target.decide(&declared, &is_declared, has_pillar) {
            return Ok(matches);
        }
        let by_grains = self
            .contact(host)
            .await
            .map(|contact| target.decide(&contact.facts, &|_| true, has_pillar));
        let asked = match by_grains {
            Ok(Some(matches)) => Ok(matches),
            Ok(None) => self.facts(host).await.map(|facts| target.matches(&facts)),
            Err(setback) => Err(setback),
        };
        let Err(HostError::Problem(_)) = asked else { return asked };

        // The host cannot say. The inventory is taken to know all about the grains that it hands out.
        let guessed =
            if has_pillar { None } else { self.with_pillar(host, declared.clone()).await.ok() };
        let knows_grain = |grain: &str| is_declared(grain) || handed_out.contains(grain);
        let facts = guessed.as_ref().unwrap_or(&declared);
        Ok(target.decide(facts, &knows_grain, has_pillar || guessed.is_some()).unwrap_or(true))
    }
}
