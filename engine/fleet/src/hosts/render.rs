//! Renders for hosts on the worker threads: pillar, states, and templates during a run.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Failure, shortage};
use saltmarsh_sls::{Facts, PillarOrigins, Scope};

use super::{Fleet, Gathered, HostEnvironment, HostError, Phase};
use crate::stopwatch::Stopwatch;
use crate::workers::Lane;

impl Fleet {
    /// Renders something for each host, with its grains and pillar, on a thread that may block.
    pub async fn render<T: Send + 'static>(
        self: &Arc<Self>,
        hosts: &[usize],
        work: impl Fn(&Arc<Self>, usize, &Scope) -> Result<T, Vec<Diagnostic>> + Clone + Send + 'static,
    ) -> Gathered<T> {
        self.gather(hosts, |fleet, host| {
            let work = work.clone();
            async move {
                let facts = fleet.facts(host).await?;
                fleet.render_one(host, facts, Lane::Compile, Phase::States, work).await
            }
        })
        .await
    }

    /// Each host's pillar, with the places that its values come from.
    pub async fn pillar_origins(self: &Arc<Self>, hosts: &[usize]) -> Gathered<PillarOrigins> {
        self.gather(hosts, |fleet, host| async move {
            let facts = fleet.contact(host).await?.facts.clone();
            let trace = |fleet: &Arc<Self>, _, scope: &Scope| {
                PillarOrigins::trace(&fleet.tree, scope, &fleet.settings.pillar)
            };
            fleet.render_one(host, facts, Lane::Pillar, Phase::Pillar, trace).await
        })
        .await
    }

    pub(crate) fn scope(&self, facts: Facts, environment: Arc<HostEnvironment>) -> Scope {
        environment.set_facts(&facts);
        Scope { facts, environment, test: self.settings.test }
    }

    /// Renders during a run, with the host as it is now.
    pub(crate) async fn render_late<T: Send + 'static>(
        self: &Arc<Self>,
        host: usize,
        facts: Facts,
        work: impl FnOnce(&Scope, &HostEnvironment) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let permit = Arc::clone(&self.entries[host].late_renders).acquire_owned().await;
        let environment = HostEnvironment::new(self, host, Phase::States);
        let scope = self.scope(facts, Arc::clone(&environment));
        let rendered = self.workers.run(Lane::Late, move || {
            let _permit = permit;
            work(&scope, &environment).map_err(|mut failure| {
                failure.message.extend(
                    environment.explain_missing(&failure.message).map(|it| format!(": {it}")),
                );
                failure
            })
        });
        rendered.await.map_err(|error| Failure::new(shortage::explain(&error)))?
    }

    async fn render_one<T: Send + 'static>(
        self: &Arc<Self>,
        host: usize,
        facts: Facts,
        lane: Lane,
        phase: Phase,
        work: impl FnOnce(&Arc<Self>, usize, &Scope) -> Result<T, Vec<Diagnostic>> + Send + 'static,
    ) -> Result<T, HostError> {
        let environment = HostEnvironment::new(self, host, phase);
        let (fleet, scope) = (Arc::clone(self), self.scope(facts, Arc::clone(&environment)));
        let result = self.workers.run(lane, move || work(&fleet, host, &scope)).await?;
        // A template that failed for want of a host is not at fault, and stops only its own host.
        let explained = |fault: Diagnostic| {
            environment.explain_missing(&fault.message).into_iter().fold(fault, Diagnostic::note)
        };
        result.map_err(|faults| {
            let faults = faults.into_iter().map(explained).collect();
            environment.problem().map_or(HostError::Faults(faults), HostError::Problem)
        })
    }

    pub(crate) async fn facts(self: &Arc<Self>, host: usize) -> Result<Facts, HostError> {
        let render = || async {
            let facts = self.contact(host).await?.facts.clone();
            self.with_pillar(host, facts).await
        };
        self.entries[host].facts.get_or_init(render).await.clone()
    }

    pub(crate) fn note_guessed_facts(&self, host: usize) {
        self.entries[host].guessed_facts.get_or_init(|| ());
    }

    pub(crate) fn has_guessed_facts(&self, host: usize) -> bool {
        self.entries[host].guessed_facts.get().is_some()
    }

    /// Renders the pillar anew, with the host as it is now.
    pub(crate) async fn reload_pillar(self: &Arc<Self>, host: usize) -> Result<Facts, Failure> {
        let reload =
            async { self.with_pillar(host, self.contact(host).await?.facts.clone()).await };
        reload.await.map_err(|error| {
            let cause = match error {
                HostError::Problem(problem) => problem.to_string(),
                HostError::Faults(faults) => {
                    Vec::from_iter(faults.iter().map(ToString::to_string)).join("; ")
                }
            };
            Failure::new(format!("cannot reload the pillar: {cause}"))
        })
    }

    pub(super) async fn with_pillar(
        self: &Arc<Self>,
        host: usize,
        facts: Facts,
    ) -> Result<Facts, HostError> {
        let work = |fleet: &Arc<Self>, host, scope: &Scope| {
            let _timer = Stopwatch::for_host(&fleet.host(host).id, "pillar");
            let pillar = fleet.tree.pillar(scope, &fleet.settings.pillar)?;
            fleet.secrets().note_pillar(&pillar);
            Ok(pillar)
        };
        let pillar =
            self.render_one(host, facts.clone(), Lane::Pillar, Phase::Pillar, work).await?;
        Ok(Facts { pillar: Arc::new(pillar), ..facts })
    }
}
