//! Makes each of a host's chunks ready to send, with its templates rendered where they can be.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use saltmarsh_model::options::Rollout;
use saltmarsh_model::program::Supply;
use saltmarsh_model::{Chunk, Diagnostic, Failure, Map};
use saltmarsh_sls::{Compiled, Environment, Facts, Scope};
use tokio::sync::OnceCell;

use super::accumulated::Accumulators;
use super::contents::Files;
use super::declared::Declared;
use super::work::Work;
use super::{Contents, Doubts, Shared, StateResources};
use crate::Fleet;
use crate::functions::Function;
use crate::hosts::{HostEnvironment, Phase};

pub struct Prepared {
    pub facts: Facts,
    /// Their arguments have moved to `works`, and the places of those that can no longer be at
    /// fault are forgotten.
    pub chunks: Shared<Vec<Chunk>>,
    pub works: Vec<Shared<Work>>,
    pub rollouts: Vec<(usize, Rollout)>,
    pub contents: Arc<Contents>,
    pub remarks: Vec<Diagnostic>,
    /// For each state with `reload_pillar`, the facts after it, once a later state needs them.
    pub reloads: Vec<OnceCell<Result<Facts, Failure>>>,
    /// In `check`: some of its states could not be compiled.
    pub is_partial: bool,
}

impl Prepared {
    pub(super) fn empty(facts: Facts, contents: Arc<Contents>) -> Self {
        Self {
            facts,
            chunks: Shared::default(),
            works: Vec::new(),
            rollouts: Vec::new(),
            contents,
            remarks: Vec::new(),
            reloads: Vec::new(),
            is_partial: false,
        }
    }
}

/// For a job whose hosts are prepared several times, once for each of their stages.
#[derive(Default)]
pub struct ContentsByHost {
    pub files: Arc<Files>,
    hosts: Mutex<HashMap<usize, Arc<Contents>>>,
}

impl ContentsByHost {
    pub fn of(&self, host: usize) -> Arc<Contents> {
        let new = || Arc::new(Contents::new(&self.files));
        Arc::clone(crate::locked(&self.hosts).entry(host).or_insert_with(new))
    }
}

pub fn prepare(
    fleet: &Arc<Fleet>,
    host: usize,
    scope: &Scope,
    compiled: Compiled,
    files: &Arc<Files>,
    doubts: &Doubts,
) -> Prepared {
    prepare_with(fleet, host, scope, compiled, Arc::new(Contents::new(files)), doubts)
}

pub fn prepare_with(
    fleet: &Arc<Fleet>,
    host: usize,
    scope: &Scope,
    compiled: Compiled,
    contents: Arc<Contents>,
    doubts: &Doubts,
) -> Prepared {
    let Compiled { mut chunks, warnings: mut remarks } = compiled;
    let environment = HostEnvironment::new(fleet, host, Phase::Early);
    let early = fleet.scope(scope.facts.clone(), Arc::clone(&environment));
    let present = HostEnvironment::new(fleet, host, Phase::States);
    fleet.scope(scope.facts.clone(), Arc::clone(&present));
    let (mut works, mut rollouts) = (Vec::with_capacity(chunks.len()), Vec::new());
    let (mut accumulators, mut reloads) = (Accumulators::default(), Vec::new());

    for (index, shares_id) in sharing_ids(&chunks).into_iter().enumerate() {
        let mut arguments = std::mem::take(&mut chunks[index].arguments);
        chunks[index].arguments = super::environment::split_off(&mut arguments, &fleet.tree);
        let chunk = &chunks[index];
        accumulators.feed(chunk, &mut arguments);
        let mut work = Work::new(chunk, arguments, &fleet.tree, &present);
        let declared = Declared::of(&work.task.function, work.function, &work.task.arguments);
        declared.hide(&work.task.arguments, fleet.secrets());
        let inline =
            saltmarsh_network_states::inline_secrets(&work.task.function, &work.task.arguments);
        inline.always.iter().for_each(|secret| fleet.secrets().add(secret));
        match refuse_local_reboot(&work, chunk, fleet, host)
            .and_then(|()| work.interpret(chunk, &declared, fleet, scope, &present))
            .and_then(|it| {
                accumulators.note(index, &work, &chunks).map(|()| it).map_err(|it| vec![it])
            }) {
            Ok(rollout) => rollouts.extend(rollout.map(|rollout| (index, rollout))),
            Err(faults) => {
                inline.if_quoted.iter().for_each(|secret| fleet.secrets().add(secret));
                let reasons: Vec<String> = faults.iter().map(ToString::to_string).collect();
                work.task.supply = Supply::Refused(reasons.join("\n"));
                work.task.arguments = Map::new();
                remarks.extend(faults.into_iter().map(|it| doubts.judge(it, doubts.cover(chunk))));
            }
        }
        work.is_sensitive |= !inline.if_quoted.is_empty();
        remarks.extend(std::mem::take(&mut work.warnings));
        work.reload = reloads.len().checked_sub(1);
        reloads.extend(work.reloads_pillar.then(OnceCell::new));
        if let (Some(Function::Host(function)), Supply::Late, None) =
            (work.function, &work.task.supply, work.reload)
        {
            let stand_ins = environment.stand_ins();
            let resources = StateResources {
                tree: &fleet.tree,
                secrets: fleet.secrets(),
                scope: &early,
                environment: &environment,
                contents: &contents,
                chunks: &chunks,
                works: &works,
                chunk,
                turn: None,
                elsewhere: Default::default(),
                found: Default::default(),
            };
            // A failure is left for the state's turn, as a guard may keep that from coming.
            match (resources.supply(function, &work.task.arguments), environment.take_wanted_host())
            {
                (_, true) => {}
                (Ok(supplied), false) => {
                    work.task.supply = Supply::Ready(supplied);
                    work.expected = resources.found.expected.take();
                }
                (Err(failure), false) => {
                    let own = || {
                        Diagnostic::error(failure.message).at(chunk.location_of("source").clone())
                    };
                    let is_guessed = environment.stand_ins() > stand_ins || doubts.cover(chunk);
                    remarks.push(
                        doubts.judge(resources.found.fault.take().unwrap_or_else(own), is_guessed),
                    );
                }
            }
        }
        // What is kept from here on is kept for every state of the fleet.
        work.expected.shrink_to_fit();
        if let Supply::Ready(_) = work.task.supply {
            let locations = &mut chunks[index].argument_locations;
            locations.retain(|(argument, _)| argument == "rollout");
            locations.shrink_to_fit();
        }
        works.push(contents.alike().work(Work { shares_id, ..work }));
    }

    let chunks = contents.alike().chunks(chunks);
    let facts = scope.facts.clone();
    Prepared { facts, chunks, works, rollouts, contents, remarks, reloads, is_partial: false }
}

/// For each chunk, whether `names` made it one of several.
fn sharing_ids(chunks: &[Chunk]) -> Vec<bool> {
    let mut shares = vec![false; chunks.len()];
    let mut first_with_id = HashMap::with_capacity(chunks.len());
    for (index, chunk) in chunks.iter().enumerate() {
        let first = *first_with_id.entry((&chunk.module, &chunk.id)).or_insert(index);
        if first != index {
            (shares[first], shares[index]) = (true, true);
        }
    }
    shares
}

fn refuse_local_reboot(
    work: &Work,
    chunk: &Chunk,
    fleet: &Fleet,
    host: usize,
) -> Result<(), Vec<Diagnostic>> {
    let reboots = matches!(work.function, Some(Function::Host(function)) if function.reboots);
    if reboots && fleet.host(host).access.local && fleet.touches_hosts() {
        return Err(vec![
            Diagnostic::error("a run cannot reboot its own controller").at(chunk.location.clone()),
        ]);
    }
    Ok(())
}
