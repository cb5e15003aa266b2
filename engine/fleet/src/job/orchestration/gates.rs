//! The gates between stages, and the conditions by which a stage's steps wait at them.

use std::collections::{BTreeMap, HashSet};

use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{RequisiteKind, Standing};

use super::stage::{Hosts, Stage, Task};
use crate::Fleet;
use crate::graph::{Gate, Member, Role, Rule};
use crate::schedule::stages::{self, Signal, Summary, Tolerance};

#[derive(Default)]
pub struct Gates {
    pub gates: Vec<Gate>,
    pub stages: Vec<stages::Stage>,
    triggers: Vec<Triggers>,
    /// The stages that no gate waits for yet: whether they are parallel, and their members.
    running: BTreeMap<usize, (bool, Vec<Member>)>,
    /// The last gate of any stage. Each opens after the one before it.
    previous: Option<usize>,
}

/// Which requisites can keep a stage from running: its own, or those of a stage that it is in.
#[derive(Clone, Copy, Default)]
struct Triggers {
    onchanges: bool,
    onfail: bool,
}

fn is(kind: RequisiteKind, family: &str) -> bool {
    kind.keyword().starts_with(family)
}

impl Gates {
    /// Starts a stage with the gate at which it waits for its turn.
    pub fn enter(&mut self, stage: &Stage) {
        let has = |family| stage.requisites.iter().any(|(kind, _)| is(*kind, family));
        let outer = stage.parent.map(|parent| self.triggers[parent]).unwrap_or_default();
        self.triggers.push(Triggers {
            onchanges: outer.onchanges || has("onchanges"),
            onfail: outer.onfail || has("onfail"),
        });

        let mut awaited = Vec::from_iter(stage.requisites.iter().map(|(_, other)| *other));
        let last = self.running.last_key_value();
        awaited.extend(last.filter(|(_, (parallel, _))| !parallel).map(|(last, _)| *last));
        if let Task::End(start) = stage.task {
            awaited.extend(self.running.range(start..).map(|(part, _)| *part));
        }
        awaited.sort_unstable();
        let (mut members, mut awaits) = (Vec::new(), Vec::new());
        for other in awaited {
            if let Some((_, own)) = self.running.remove(&other) {
                awaits.push((other, members.len()..members.len() + own.len()));
                members.extend(own);
            }
        }
        let gate = self.add_gate(stage, members);
        if !awaits.is_empty() {
            let names = awaits.iter().map(|(other, _)| format!("stage {}", self.stages[*other].id));
            self.gates[gate].label = Vec::from_iter(names).join(" and ");
        }
        self.stages.push(stages::Stage {
            id: stage.id.clone(),
            requisites: stage.requisites.clone(),
            parent: stage.parent,
            failhard: stage.failhard,
            summary: Summary::Fixed(Standing::default()),
            gates: vec![(gate, Signal::Turn)],
            awaits,
        });
    }

    /// The conditions by which a step follows the verdict on the stage that was last entered.
    pub fn conditions_for(&mut self, stage: &Stage, own: &[Condition]) -> Vec<Condition> {
        let has = |family, only_gates: bool| {
            own.iter().any(|it| match *it {
                Condition::Requisite(kind, Source::Step(_)) => !only_gates && is(kind, family),
                Condition::Requisite(kind, Source::Gate(_)) => is(kind, family),
                Condition::Turn(_) => false,
            })
        };
        let Triggers { onchanges, onfail } = self.triggers.last().copied().unwrap_or_default();
        let mut signals = vec![Signal::Turn];
        // A `prereq` follows its target, which is skipped with the stage.
        let looks_ahead =
            own.iter().any(|it| matches!(it, Condition::Requisite(RequisiteKind::Prereq, _)));
        if (onchanges || onfail) && !looks_ahead {
            // One change is enough for `onchanges`, so the stage's cannot be added to a step's own.
            let (has_onchanges, has_onfail) = (has("onchanges", false), has("onfail", false));
            signals.extend(onfail.then_some(Signal::Failure));
            signals.extend(has_onchanges.then_some(Signal::NoDebts));
            if has_onfail || has("onchanges", true) {
                signals.push(Signal::Runs);
            } else if !has_onchanges && (onchanges || has("watch", true)) {
                signals.push(Signal::Changes);
            }
        }
        if matches!(stage.task, Task::Own(..))
            && stage.requisites.iter().any(|it| is(it.0, "watch"))
        {
            signals.push(Signal::Watch);
        }
        signals.into_iter().map(|signal| signal.condition(self.gate_for(stage, signal))).collect()
    }

    /// Ends the stage that was last entered. Its members have all of its steps.
    pub fn leave(&mut self, fleet: &Fleet, stage: &Stage, members: Vec<Member>) {
        let changed = Standing { ran: true, changed: true, ..Standing::default() };
        let summary = match &stage.task {
            Task::States(hosts, _) => Summary::Hosts(tolerance(fleet, hosts, &members, false)),
            Task::Function(hosts, _) => Summary::Hosts(tolerance(fleet, hosts, &members, true)),
            Task::Wait(_) => {
                Summary::Hosts(Tolerance { always_changes: true, ..Default::default() })
            }
            Task::Own(..) => Summary::Hosts(Tolerance::default()),
            Task::Needless | Task::Start(_) => Summary::Fixed(changed),
            Task::End(start) => Summary::End(*start),
            Task::LeftOut => Summary::Fixed(Standing::default()),
        };
        let number = self.stages.len() - 1;
        self.stages[number].summary = summary;
        self.running.insert(number, (stage.parallel, members));
    }

    fn gate_for(&mut self, stage: &Stage, signal: Signal) -> usize {
        let number = self.stages.len() - 1;
        if let Some((gate, _)) = self.stages[number].gates.iter().find(|it| it.1 == signal) {
            return *gate;
        }
        let gate = self.add_gate(stage, Vec::new());
        self.stages[number].gates.push((gate, signal));
        gate
    }

    fn add_gate(&mut self, stage: &Stage, members: Vec<Member>) -> usize {
        let previous = self.previous.replace(self.gates.len());
        self.gates.push(Gate {
            rule: Rule::Turn { rollout: "stages".into(), max_fail: usize::MAX, previous },
            label: format!("the stages before {}", stage.id),
            members,
            waiters: Vec::new(),
            location: stage.location.clone(),
        });
        self.gates.len() - 1
    }
}

fn tolerance(fleet: &Fleet, hosts: &Hosts, members: &[Member], is_function: bool) -> Tolerance {
    let all = || members.iter().map(|member| member.host);
    let is_excused = |host: &usize| hosts.fail_minions.contains(&fleet.host(*host).id);
    let excused: HashSet<usize> = all().filter(is_excused).collect();
    // A function that no host answers has failed, whatever was expected.
    let is_unanswered = is_function && members.iter().all(|member| member.role == Role::Absent);
    let may_be_absent = match hosts.expect_minions.unwrap_or(!is_function) {
        _ if is_unanswered => HashSet::new(),
        false => all().collect(),
        true => excused.clone(),
    };
    Tolerance {
        allow_fail: hosts.allow_fail as usize,
        // Salt does not excuse a function that fails on a host.
        excused: if is_function { HashSet::new() } else { excused },
        may_be_absent,
        always_changes: is_function,
    }
}
