//! Which hosts a target expression names.

use std::collections::HashSet;
use std::sync::Arc;

use saltmarsh_model::Map;
use saltmarsh_sls::Target;

use super::{Fleet, HostError, Phase};
use crate::Faults;

impl Fleet {
    /// Connects to a host only if the inventory cannot decide. An unreachable host then counts as
    /// a match, so that `need: majority` is not met by the few hosts that are up.
    pub async fn matching(self: &Arc<Self>, target: &Arc<Target>) -> Result<Vec<usize>, Faults> {
        self.matching_during(Phase::States, target).await
    }

    /// What `--grains` gives every host, and so every target and template.
    pub(crate) fn given_grains(&self) -> &Map {
        &self.settings.grains
    }

    /// The same for `--pillar`.
    pub(crate) fn given_pillar(&self) -> &Map {
        &self.settings.pillar
    }

    pub(super) async fn matching_during(
        self: &Arc<Self>,
        phase: Phase,
        target: &Arc<Target>,
    ) -> Result<Vec<usize>, Faults> {
        let declared = self.entries.iter().flat_map(|entry| entry.host.grains.keys());
        let inventory_grains = Arc::new(declared.map(ToString::to_string).collect());
        let all: Vec<usize> = (0..self.size()).collect();
        let matches = |fleet: Arc<Self>, host| {
            fleet.matches(host, Arc::clone(target), phase, Arc::clone(&inventory_grains))
        };
        let gathered = self.gather(&all, matches).await;
        let found =
            gathered.found.into_iter().filter_map(|(host, matches)| matches.then_some(host));
        gathered.faults.or_else(found.collect())
    }

    /// `inventory_grains` names the grains that the inventory gives to any host, such as `roles`.
    async fn matches(
        self: Arc<Self>,
        host: usize,
        target: Arc<Target>,
        phase: Phase,
        inventory_grains: Arc<HashSet<String>>,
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
            Err(error) => Err(error),
        };
        let Err(HostError::Problem(_)) = asked else { return asked };

        // The host is unreachable. If the inventory sets a grain only for others, it lacks it.
        let guessed =
            if has_pillar { None } else { self.with_pillar(host, declared.clone()).await.ok() };
        let knows_grain = |grain: &str| is_declared(grain) || inventory_grains.contains(grain);
        let facts = guessed.as_ref().unwrap_or(&declared);
        Ok(target.decide(facts, &knows_grain, has_pillar || guessed.is_some()).unwrap_or(true))
    }
}
