//! Renders an orchestrate file, and those that it starts, into one list of stages.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::{Chunk, Diagnostic, Location, Map, RequisiteKind, Severity, shortage};
use saltmarsh_sls::{Facts, Selection};

use super::controller;
use super::stage::{Reader, Run, Stage, Task};
use crate::graph::{Graph, HostStates, Role};
use crate::job::Filter;
use crate::job::partial::Choice;
use crate::workers::Lane;
use crate::{Faults, Fleet};

const MAX_DEPTH: usize = 16;
const MAX_STAGES: usize = 20_000;

/// The stages in the order in which they start, and the warnings.
pub async fn read(
    fleet: &Arc<Fleet>,
    selection: &Selection,
    filter: &Filter,
) -> Result<(Vec<Stage>, Faults), Faults> {
    if let Some(host) = controller::local_host(fleet) {
        // If this fails, so does each call that needs it.
        let _ = fleet.reach(host).await;
    }
    let run = Run {
        selection: selection.clone(),
        saltenv: None,
        pillar: Map::new(),
        exclude: Vec::new(),
    };
    let (own, filter) = (Arc::clone(fleet), filter.clone());
    let read = fleet.workers.run(Lane::Compile, move || {
        let facts = controller::facts(&own);
        let mut list = List { fleet: &own, facts, stages: Vec::new(), found: Vec::new() };
        list.add_file(&run, &filter, None, 0);
        (list.stages, list.found)
    });
    let (stages, found) = read.await.map_err(|it| Diagnostic::error(shortage::explain(&it)))?;
    let is_broken = found.iter().any(|it| it.severity == Severity::Error);
    if is_broken { Err(found.into()) } else { Ok((stages, found.into())) }
}

struct List<'a> {
    fleet: &'a Arc<Fleet>,
    /// The controller's, without a pillar.
    facts: Facts,
    stages: Vec<Stage>,
    /// Errors and warnings.
    found: Vec<Diagnostic>,
}

impl List<'_> {
    /// Returns false if a limit was met, which ends the reading.
    fn add_file(
        &mut self,
        run: &Run,
        filter: &Filter,
        parent: Option<usize>,
        depth: usize,
    ) -> bool {
        let at = parent.map(|parent| self.stages[parent].location.clone());
        let (chunks, facts, kept) = match self.render(run, filter) {
            Ok(rendered) => rendered,
            Err(faults) => {
                self.found.extend(faults.into_iter().map(|fault| placed(fault, at.as_ref())));
                return true;
            }
        };
        // For each chunk, the stage that has its result.
        let mut places = Vec::with_capacity(chunks.len());
        for (chunk, is_kept) in chunks.iter().zip(kept) {
            if depth > MAX_DEPTH || self.stages.len() >= MAX_STAGES {
                let message = match depth > MAX_DEPTH {
                    true => format!("orchestrations nest deeper than the limit of {MAX_DEPTH}"),
                    false => format!("there are more than the limit of {MAX_STAGES} stages"),
                };
                self.found.push(Diagnostic::error(message).at(chunk.location.clone()));
                return false;
            }
            let mut stage = Stage::left_out(chunk, parent);
            if is_kept {
                Reader { fleet: self.fleet, chunk, found: &mut self.found }
                    .fill(&mut stage, &facts);
                // One that comes later is a `prereq`, which has been refused.
                let earlier = chunk.requisites.iter();
                stage.requisites =
                    earlier.filter_map(|it| Some((it.kind, *places.get(it.target)?))).collect();
            }
            if let Task::Start(nested) = &stage.task {
                let (nested, start) = (nested.clone(), self.stages.len());
                let failhard = std::mem::take(&mut stage.failhard);
                self.stages.push(stage);
                if !self.add_file(&nested, &Filter::default(), Some(start), depth + 1) {
                    return false;
                }
                stage =
                    Stage { task: Task::End(start), failhard, ..Stage::left_out(chunk, parent) };
            } else if let (Task::Wait(_), Some(before)) = (&stage.task, self.stages.last_mut()) {
                super::function::expect_reboot(&mut before.task);
            }
            places.push(self.stages.len());
            self.stages.push(stage);
        }
        true
    }

    /// Its chunks, the facts that they were rendered with, and which of them `filter` keeps.
    fn render(
        &mut self,
        run: &Run,
        filter: &Filter,
    ) -> Result<(Vec<Chunk>, Facts, Vec<bool>), Vec<Diagnostic>> {
        let scope = controller::scope(self.fleet, &self.facts, &run.pillar)?;
        let compiled = run.compile(self.fleet, &scope)?;
        self.found.extend(compiled.warnings);
        let chunks = compiled.chunks;
        let across = chunks.iter().flat_map(|chunk| &chunk.remote_requisites).map(|it| {
            Diagnostic::error("a stage's requisite names other stages, so it takes no `hosts`")
                .at(it.location.clone())
        });
        let across: Vec<_> = across.collect();
        if !across.is_empty() {
            return Err(across);
        }
        let unpack = |faults: Faults| Vec::from_iter(faults.0.into_keys());
        let host = [HostStates { id: "", role: Role::Target, chunks: &chunks, rollouts: &[] }];
        let graph = Graph::build(&host, &HashMap::new(), None).map_err(unpack)?;
        let choice = Choice::make(&graph, &host, filter, &[]).map_err(unpack)?;
        self.found.extend(unpack(choice.remarks));
        let mut kept = vec![false; chunks.len()];
        graph.orders[0].iter().zip(&choice.kept[0]).for_each(|(&chunk, &it)| kept[chunk] = it);
        self.found.extend(lost_reactions(&chunks, &kept));
        Ok((chunks, scope.facts, kept))
    }
}

/// No journal keeps a reaction between stages, as one does between states.
fn lost_reactions(chunks: &[Chunk], kept: &[bool]) -> Vec<Diagnostic> {
    let left_out = chunks.iter().zip(kept).filter(|(_, is_kept)| !**is_kept);
    let warn = |chunk: &Chunk| {
        let requisite = chunk.requisites.iter().find(|it| {
            kept[it.target]
                && matches!(it.kind, RequisiteKind::OnChanges | RequisiteKind::OnChangesAny)
        })?;
        let message =
            format!("`{}` is left out, but reacts to `{}`", chunk.id, chunks[requisite.target].id);
        let note = "no later run makes up for a stage's reaction";
        Some(Diagnostic::warning(message).at(chunk.location.clone()).note(note))
    };
    left_out.filter_map(|(chunk, _)| warn(chunk)).collect()
}

/// A fault such as a missing SLS has no place but that of the stage that asks for it.
pub fn placed(fault: Diagnostic, at: Option<&Location>) -> Diagnostic {
    match at.filter(|_| fault.labels.is_empty()) {
        Some(location) => fault.at(location.clone()),
        None => fault,
    }
}
