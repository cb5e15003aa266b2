//! Puts the stages' jobs end to end, so that each host gets one program.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use saltmarsh_model::options::DEFAULT_TIMEOUT;
use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{Chunk, RequisiteKind};
use saltmarsh_sls::Facts;
use tokio::sync::OnceCell;

use super::gates::Gates;
use super::part::Part;
use super::stage::{Stage, Task};
use crate::graph::{Gate, Graph, Member, Role, Rule};
use crate::job::prepare::ContentsByHost;
use crate::job::work::Work;
use crate::job::{Job, JobHost, Prepared};
use crate::{Faults, Fleet, HostProblem};

pub struct Joined {
    hosts: Vec<Host>,
    gates: Gates,
    contents: Arc<ContentsByHost>,
}

#[derive(Default)]
struct Host {
    /// It is in some stage.
    targeted: bool,
    problem: Option<HostProblem>,
    prepared: Option<Prepared>,
    order: Vec<usize>,
    conditions: Vec<Vec<Condition>>,
    /// For each chunk, its stage.
    stages: Vec<usize>,
    /// The step of its last reboot, until a stage has waited for that.
    reboot: Option<usize>,
}

/// A state whose ID an earlier stage has on the same host.
pub struct Repeat {
    /// As it was declared.
    pub id: String,
    pub stage: String,
}

impl Joined {
    pub fn new(
        fleet: &Fleet,
        reached: BTreeMap<usize, Facts>,
        problems: BTreeMap<usize, HostProblem>,
    ) -> Self {
        let contents = Arc::new(ContentsByHost::default());
        let mut hosts: Vec<Host> = (0..fleet.size()).map(|_| Host::default()).collect();
        for (host, facts) in reached {
            let prepared = Some(Prepared::empty(facts, contents.of(host)));
            hosts[host] = Host { targeted: true, prepared, ..Host::default() };
        }
        for (host, problem) in problems {
            hosts[host] = Host { targeted: true, problem: Some(problem), ..Host::default() };
        }
        Self { hosts, gates: Gates::default(), contents }
    }

    pub fn contents(&self) -> Arc<ContentsByHost> {
        Arc::clone(&self.contents)
    }

    pub fn is_target(&self, host: usize) -> bool {
        self.hosts[host].targeted
    }

    pub fn is_up(&self, host: usize) -> bool {
        self.hosts[host].prepared.is_some()
    }

    pub fn has_rebooted(&self, host: usize) -> bool {
        self.hosts[host].reboot.is_some()
    }

    /// The host's chunks so far, and the order in which they run.
    pub fn states(&self, host: usize) -> (&[Chunk], &[usize]) {
        let Host { prepared, order, .. } = &self.hosts[host];
        (prepared.as_ref().map_or(&[], |prepared| &prepared.chunks), order)
    }

    /// `part` is `None` if the stage did not compile. `is_last` says whether a host has no later one.
    pub fn add(
        &mut self,
        fleet: &Fleet,
        stage: &Stage,
        part: Option<Part>,
        is_last: impl Fn(usize) -> bool,
    ) {
        self.gates.enter(stage);
        let members = part.map(|part| self.add_part(stage, part, is_last)).unwrap_or_default();
        self.gates.leave(fleet, stage, members);
    }

    fn add_part(
        &mut self,
        stage: &Stage,
        part: Part,
        is_last: impl Fn(usize) -> bool,
    ) -> Vec<Member> {
        let Part { hosts, graph, earlier, .. } = part;
        let first_gate = self.gates.gates.len();
        for gate in graph.gates {
            let moved = self.move_gate(gate, stage, first_gate, &graph.orders, &earlier);
            self.gates.gates.push(moved);
        }
        let (number, mut members) = (self.gates.stages.len() - 1, Vec::new());
        for (index, (own, conditions)) in hosts.into_iter().zip(graph.conditions).enumerate() {
            let (host, role) = (&mut self.hosts[index], own.role());
            let first = host.order.len();
            host.problem = host.problem.take().or(own.problem);
            if let Some(prepared) = own.prepared.and_then(Arc::into_inner) {
                host.order.extend(graph.orders[index].iter().map(|chunk| first + chunk));
                host.stages.resize(host.order.len(), number);
                host.append(prepared);
                for conditions in conditions {
                    // A host that is only observed is looked at whatever becomes of the stage.
                    let mut all = self.gates.conditions_for(stage, &conditions);
                    all.truncate(if own.targeted { all.len() } else { 1 });
                    all.extend(conditions.iter().map(|it| shifted(*it, first, first_gate)));
                    host.conditions.push(all);
                }
                host.adapt(stage, first, own.targeted && !is_last(index));
            }
            if own.targeted {
                members.push(Member {
                    host: index,
                    role,
                    steps: (first..host.order.len()).collect(),
                });
            }
        }
        members
    }

    fn move_gate(
        &self,
        mut gate: Gate,
        stage: &Stage,
        first_gate: usize,
        orders: &[Vec<usize>],
        earlier: &HashMap<usize, Vec<usize>>,
    ) -> Gate {
        for Member { host, role, steps } in &mut gate.members {
            if let Some(done) = earlier.get(host) {
                *role = Role::Target;
                steps.iter_mut().for_each(|step| *step = done[orders[*host][*step]]);
            } else {
                steps.iter_mut().for_each(|step| *step += self.hosts[*host].order.len());
            }
        }
        if let Rule::Turn { rollout, previous, .. } = &mut gate.rule {
            *previous = previous.map(|previous| first_gate + previous);
            let name = match rollout.as_str() {
                "--batch" => format!("stage {}", stage.id),
                own => format!("{own} of stage {}", stage.id),
            };
            gate.label = gate.label.replacen(&*rollout, &name, 1);
            *rollout = name;
        }
        gate
    }

    pub fn into_job(self, fleet: &Arc<Fleet>, remarks: Faults) -> Job {
        let Gates { gates, stages, .. } = self.gates;
        let (mut hosts, mut orders, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        let mut repeats = HashMap::new();
        for (index, mut host) in self.hosts.into_iter().enumerate() {
            let found = host.tell_repeats_apart(|stage| &stages[stage].id);
            repeats.extend(found.into_iter().map(|(chunk, repeat)| ((index, chunk), repeat)));
            let Host { targeted, problem, prepared, .. } = host;
            let prepared = prepared.map(Arc::new);
            hosts.push(JobHost { targeted, problem, prepared, ..JobHost::default() });
            orders.push(host.order);
            conditions.push(host.conditions);
        }
        let graph = Graph::assemble(orders, conditions, gates);
        Job { stages, repeats, ..Job::new(fleet, hosts, graph, remarks) }
    }
}

fn shifted(condition: Condition, steps: usize, gates: usize) -> Condition {
    match condition {
        Condition::Turn(gate) => Condition::Turn(gates + gate),
        Condition::Requisite(kind, Source::Gate(gate)) => {
            Condition::Requisite(kind, Source::Gate(gates + gate))
        }
        Condition::Requisite(kind, Source::Step(step)) => {
            Condition::Requisite(kind, Source::Step(steps + step))
        }
    }
}

impl Host {
    fn append(&mut self, mut more: Prepared) {
        let all = (self.prepared)
            .get_or_insert_with(|| Prepared::empty(more.facts.clone(), Arc::clone(&more.contents)));
        // Templates that are rendered at their state's turn must see the stage's pillar too.
        let is_usual = Arc::ptr_eq(&all.facts.pillar, &more.facts.pillar);
        let own_facts = (!is_usual).then_some(all.reloads.len());
        all.reloads.extend(own_facts.map(|_| OnceCell::new_with(Some(Ok(more.facts)))));
        let (first_chunk, first_reload) = (all.chunks.len(), all.reloads.len());
        // A work that is written to is no longer shared with other hosts.
        for work in more.works.iter_mut().filter(|it| it.reload.or(own_facts).is_some()) {
            work.reload = work.reload.map(|reload| first_reload + reload).or(own_facts);
        }
        for requisite in more.chunks.iter_mut().flat_map(|chunk| &mut chunk.requisites) {
            requisite.target += first_chunk;
        }
        all.rollouts.extend(more.rollouts.into_iter().map(|(it, own)| (first_chunk + it, own)));
        all.chunks.append(&mut more.chunks);
        all.works.append(&mut more.works);
        all.reloads.append(&mut more.reloads);
    }

    /// Fits the steps from `first` on to their stage. `goes_on` says that the host has a later one.
    fn adapt(&mut self, stage: &Stage, first: usize, goes_on: bool) {
        let Some(Prepared { works, .. }) = &mut self.prepared else { return };
        let require = |step| Condition::Requisite(RequisiteKind::Require, Source::Step(step));
        let has_default_timeout = |work: &Work| work.task.timeout == DEFAULT_TIMEOUT;
        let mut last_failhard = None;
        for step in first..self.order.len() {
            let work = &mut works[self.order[step]];
            // `failhard` would end the host's whole program, and is meant for this stage alone.
            self.conditions[step].extend(last_failhard.map(require));
            if goes_on && work.failhard {
                work.failhard = false;
                last_failhard = Some(step);
            }
            match &stage.task {
                // Salt goes on waiting for a job that is still running, so this shortens nothing.
                Task::States(hosts, _) | Task::Function(hosts, _) if has_default_timeout(work) => {
                    if let Some(longer) = hosts.timeout.filter(|it| *it > DEFAULT_TIMEOUT) {
                        work.task.timeout = longer;
                    }
                }
                Task::Wait(wait) => {
                    let reboot = self.reboot.take();
                    self.conditions[step].extend(reboot.map(require));
                    let work = &mut works[self.order[reboot.unwrap_or(step)]];
                    if has_default_timeout(work) {
                        work.task.timeout = wait.timeout;
                    }
                    continue;
                }
                _ => {}
            }
            if work.task.function == "system.reboot" {
                self.reboot = Some(step);
            }
        }
    }

    /// A result is known by its state's key, so one that comes again gets its stage into its ID.
    fn tell_repeats_apart<'a>(&mut self, id_of: impl Fn(usize) -> &'a str) -> Vec<(usize, Repeat)> {
        let (mut first_stages, mut keys) = (HashMap::new(), HashSet::new());
        let mut repeats = Vec::new();
        let chunks = self.prepared.iter_mut().flat_map(|it| it.chunks.iter_mut());
        for (index, (chunk, &number)) in chunks.zip(&self.stages).enumerate() {
            let (id, stage) = (chunk.id.clone(), id_of(number));
            if *first_stages.entry((chunk.module.clone(), id.clone())).or_insert(number) != number {
                chunk.id = format!("{id} ({stage})");
                if keys.contains(&chunk.key()) {
                    chunk.id = format!("{id} ({stage}, {})", number + 1);
                }
                repeats.push((index, Repeat { id, stage: stage.to_owned() }));
            }
            keys.insert(chunk.key());
        }
        repeats
    }
}
