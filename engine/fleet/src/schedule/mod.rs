//! Opens the gates between hosts as states finish. No I/O happens here.

pub(crate) mod stages;

use std::collections::{HashMap, HashSet};

use saltmarsh_model::{RequisiteKind, Standing};

use crate::event::Cause;
use crate::graph::{Gate, Role, Rule, StateRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opened {
    pub gate: usize,
    pub standing: Standing,
    /// The first failure among those that it waited for.
    pub culprit: Option<Cause>,
    /// How many hosts had failed by then; in a rollout, over all earlier batches.
    pub failures: usize,
}

pub struct Scheduler<'a> {
    gates: &'a [Gate],
    tallies: Vec<Tally>,
    /// For each state, the gates and the places in them where it counts.
    memberships: HashMap<StateRef, Vec<(usize, usize)>>,
    /// For a rollout's gate, the one that follows it.
    successors: HashMap<usize, usize>,
    decisions: stages::Decisions,
}

#[derive(Default)]
struct Tally {
    /// For each member, how many of its states are still to finish, and how they stand so far.
    members: Vec<(usize, Standing)>,
    open_members: usize,
    met: usize,
    failed: usize,
    culprit: Option<Cause>,
    /// By member: the first of its states that failed.
    first_failures: HashMap<usize, StateRef>,
    /// In a dry run: the members with a state that may change after all.
    in_doubt: HashSet<usize>,
    opened: Option<Opened>,
}

impl<'a> Scheduler<'a> {
    pub fn new(gates: &'a [Gate]) -> Self {
        let mut memberships: HashMap<StateRef, Vec<(usize, usize)>> = HashMap::new();
        let mut successors = HashMap::new();
        let mut tallies = Vec::new();
        for (number, gate) in gates.iter().enumerate() {
            let mut tally = Tally::default();
            for (place, member) in gate.members.iter().enumerate() {
                for &step in &member.steps {
                    let state = StateRef { host: member.host, step };
                    memberships.entry(state).or_default().push((number, place));
                }
                let failed = member.role == Role::Absent;
                tally
                    .members
                    .push((member.steps.len(), Standing { failed, ..Standing::default() }));
                if failed {
                    tally.failed += 1;
                    tally.culprit.get_or_insert(Cause::Host(member.host));
                } else if member.steps.is_empty() {
                    tally.met += 1;
                } else {
                    tally.open_members += 1;
                }
            }
            if let Rule::Turn { previous: Some(previous), .. } = gate.rule {
                successors.insert(previous, number);
            }
            tallies.push(tally);
        }
        Self { gates, tallies, memberships, successors, decisions: Default::default() }
    }

    /// The gates that are decided before anything has run.
    pub fn begin(&mut self) -> Vec<Opened> {
        let mut opened = Vec::new();
        (0..self.gates.len()).for_each(|gate| self.try_open(gate, &mut opened));
        opened
    }

    /// Call it once for every state, also for those of a lost host.
    pub fn finish(&mut self, state: StateRef, standing: Standing) -> Vec<Opened> {
        let mut opened = Vec::new();
        for (gate, place) in self.memberships.remove(&state).unwrap_or_default() {
            let standing = match self.gates[gate].members[place].role {
                Role::Observed => as_observed(standing, &self.gates[gate].rule),
                _ => standing,
            };
            self.tallies[gate].count(place, state, standing);
            self.try_open(gate, &mut opened);
        }
        opened
    }

    pub fn opened(&self, gate: usize) -> Option<Opened> {
        self.tallies.get(gate)?.opened
    }

    /// The hosts that a gate is waiting for now.
    pub fn awaited_hosts(&self, mut gate: usize) -> impl Iterator<Item = usize> {
        while let Rule::Turn { previous: Some(previous), .. } = self.gates[gate].rule
            && self.opened(previous).is_none()
        {
            gate = previous;
        }
        let members = self.gates[gate].members.iter().zip(&self.tallies[gate].members);
        members.filter(|(_, (left, _))| *left > 0).map(|(member, _)| member.host)
    }

    fn try_open(&mut self, gate: usize, opened: &mut Vec<Opened>) {
        let mut next = Some(gate);
        while let Some(decided) = next.and_then(|gate| self.decide(gate)) {
            self.tallies[decided.gate].opened = Some(decided);
            opened.push(decided);
            next = self.successors.get(&decided.gate).copied();
        }
    }

    fn decide(&self, gate: usize) -> Option<Opened> {
        let tally = &self.tallies[gate];
        let complete = tally.open_members == 0;
        let mut decided = Opened {
            gate,
            standing: Standing { ran: true, ..Standing::default() },
            culprit: tally.culprit,
            failures: tally.failed,
        };
        match self.gates[gate].rule {
            _ if tally.opened.is_some() => return None,
            // A plain requirement is decided as soon as the remaining hosts cannot matter.
            Rule::Requisite { kind: RequisiteKind::Require, needed } => {
                decided.standing.failed = tally.members.len() - tally.failed < needed;
                return (decided.standing.failed || tally.met >= needed).then_some(decided);
            }
            _ if !complete => return None,
            Rule::Requisite { kind, needed } => decided.standing = tally.joint(kind, needed),
            // A lost batch is complete at once, but must not let the next one overtake.
            Rule::Turn { max_fail, previous, .. } => {
                if let Some(previous) = previous {
                    let earlier = self.opened(previous)?;
                    decided.culprit = earlier.culprit.or(decided.culprit);
                    // Hosts that a stopped rollout kept out have not failed in it.
                    let own = if earlier.standing.failed { 0 } else { decided.failures };
                    decided.failures = earlier.failures + own;
                }
                decided.standing.failed = decided.failures > max_fail;
            }
        }
        Some(decided)
    }
}

/// On a host that is only observed nothing changes, and work still to do is a requirement unmet.
fn as_observed(standing: Standing, rule: &Rule) -> Standing {
    let is_onfail = matches!(rule, Rule::Requisite { kind: RequisiteKind::OnFail, .. });
    Standing { failed: standing.failed || standing.pending && !is_onfail, ..Standing::default() }
}

impl Tally {
    fn count(&mut self, place: usize, state: StateRef, standing: Standing) {
        let (left, joint) = &mut self.members[place];
        if standing.failed && !joint.failed {
            self.failed += 1;
            self.culprit.get_or_insert(Cause::State(state));
            self.first_failures.insert(place, state);
        }
        self.in_doubt.extend(standing.doubtful.then_some(place));
        joint.failed |= standing.failed;
        joint.pending |= standing.pending;
        if standing.changed {
            joint.doubtful = standing.doubtful && (joint.doubtful || !joint.changed);
            joint.changed = true;
        }
        *left -= 1;
        if *left == 0 {
            self.open_members -= 1;
            self.met += usize::from(!joint.failed);
        }
    }

    fn joint(&self, kind: RequisiteKind, needed: usize) -> Standing {
        let count =
            |test: fn(&Standing) -> bool| self.members.iter().filter(|(_, s)| test(s)).count();
        let changes_needed = if kind == RequisiteKind::OnChanges { needed } else { 1 };
        let changed = count(|s| s.changed && !s.failed) >= changes_needed;
        let certain = count(|s| s.changed && !s.failed && !s.doubtful) >= changes_needed;
        Standing {
            failed: match kind {
                RequisiteKind::OnFail => self.failed >= needed,
                // This blocks nothing. It keeps an old debt from being paid on top of a failure.
                RequisiteKind::OnChanges => !changed && self.failed > 0,
                _ => self.met < needed,
            },
            changed,
            ran: true,
            pending: count(|s| s.failed || s.pending) >= needed,
            doubtful: changed && !certain,
        }
    }
}
