//! Decides the stages of an orchestration, one after another, as their gates open.
//!
//! A stage's gates open when the stages before it have finished. What they then say is the
//! verdict of the stage's own requisites, put so that each runner runs, skips or blocks its steps.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use saltmarsh_model::program::{Condition, Flow, Source};
use saltmarsh_model::{RequisiteKind, Standing};
use saltmarsh_runner::walk::{Doubt, Next, Verdict, Walker};

use super::{Opened, Scheduler};
use crate::event::Cause;
use crate::graph::Role;

/// Other stages are named by their places. All that it names come before it.
pub struct Stage {
    pub id: String,
    pub requisites: Vec<(RequisiteKind, usize)>,
    /// The stage that starts the nested orchestration of which it is a part.
    pub parent: Option<usize>,
    pub failhard: bool,
    pub summary: Summary,
    /// They open together. The first has the members.
    pub gates: Vec<(usize, Signal)>,
    /// The stages that have ended when its gates open, each with its members in the first.
    pub awaits: Vec<(usize, Range<usize>)>,
}

/// How the result of a stage that ran is found.
pub enum Summary {
    Hosts(Tolerance),
    Fixed(Standing),
    /// It ends the nested orchestration that this stage starts.
    End(usize),
}

#[derive(Clone, Default)]
pub struct Tolerance {
    pub allow_fail: usize,
    /// The hosts whose failure does not count.
    pub excused: HashSet<usize>,
    /// The same for these hosts, if they could not be reached.
    pub may_be_absent: HashSet<usize>,
    /// As in Salt, a function counts as a change whatever it does.
    pub always_changes: bool,
}

/// What one of a stage's gates tells the steps that wait at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Fails if the stage is blocked.
    Turn,
    /// Changes if the stage runs.
    Changes,
    /// Fails unless the stage's `onfail` holds it back.
    Failure,
    /// For a step whose own `onchanges` decides. It never changes, and fails if the stage is
    /// skipped, so that no old debt sets the step off.
    NoDebts,
    /// As a `prereq`, which no other requisite can outweigh: is pending if the stage runs.
    Runs,
    /// Changes if a stage that this one watches has changed.
    Watch,
}

impl Signal {
    pub fn condition(self, gate: usize) -> Condition {
        let kind = match self {
            Self::Turn => return Condition::Turn(gate),
            Self::Changes | Self::NoDebts => RequisiteKind::OnChanges,
            Self::Failure => RequisiteKind::OnFailAll,
            Self::Runs => RequisiteKind::Prereq,
            Self::Watch => RequisiteKind::Watch,
        };
        Condition::Requisite(kind, Source::Gate(gate))
    }

    fn standing(self, verdict: Verdict) -> Standing {
        let (runs, doubt) = (matches!(verdict, Verdict::Run { .. }), doubt_of(verdict));
        let doubtful = matches!(doubt, Some(Doubt::Changes(_)));
        let plain = Standing { ran: true, ..Standing::default() };
        match (self, verdict) {
            (Self::Turn, _) => Standing { failed: matches!(verdict, Verdict::Block(_)), ..plain },
            (Self::Changes, _) => {
                Standing { changed: runs, failed: !runs && !doubtful, doubtful, ..plain }
            }
            (Self::Failure, Verdict::Skip { kind: RequisiteKind::OnFail, .. }) => plain,
            (Self::Failure, Verdict::Run { doubt: Some(Doubt::Fails(_)), .. }) => {
                Standing { pending: true, ..plain }
            }
            (Self::Failure, _) => Standing { failed: true, ..plain },
            (Self::NoDebts, _) => Standing { failed: !runs, ..plain },
            (Self::Runs, _) => Standing { pending: runs, doubtful, ..plain },
            (Self::Watch, Verdict::Run { watched_change, .. }) => {
                Standing { changed: watched_change, doubtful, ..plain }
            }
            (Self::Watch, _) => plain,
        }
    }
}

#[derive(Default)]
pub struct Decisions {
    /// For the stages that are decided. Their sources are stages, written as gates.
    verdicts: Vec<Verdict>,
    /// For those that have ended: how they stand, and what made them fail.
    results: HashMap<usize, (Standing, Option<Cause>)>,
    /// By nested orchestration: the first stage that failed, and the first with `failhard`.
    failures: HashMap<Option<usize>, usize>,
    halts: HashMap<Option<usize>, usize>,
    /// By gate: its stage, and the stage that the verdict hangs on.
    grounds: HashMap<usize, (usize, Option<usize>)>,
}

fn doubt_of(verdict: Verdict) -> Option<Doubt> {
    match verdict {
        Verdict::Run { doubt, .. } | Verdict::Skip { doubt, .. } => doubt,
        Verdict::Block(_) => None,
    }
}

impl Scheduler<'_> {
    /// Call it before anyone is told of a gate that has opened.
    pub(crate) fn decide_stages(&mut self, stages: &[Stage]) {
        while let Some(stage) = stages.get(self.decisions.verdicts.len())
            && let Some(&(first, _)) = stage.gates.first()
            && self.opened(first).is_some()
        {
            for (ended, places) in &stage.awaits {
                self.conclude(*ended, &stages[*ended], first, places.clone());
            }
            let (number, verdict) = (self.decisions.verdicts.len(), self.decisions.judge(stage));
            let ground = self.decisions.ground(stage, verdict);
            let blocker = ground.filter(|_| matches!(verdict, Verdict::Block(_)));
            let culprit = blocker.and_then(|it| self.decisions.results.get(&it)?.1);
            // A step of a stage that does not run pays no debt to another host.
            let failures = usize::from(!matches!(verdict, Verdict::Run { .. }));
            for &(gate, signal) in &stage.gates {
                let standing = signal.standing(verdict);
                self.tallies[gate].opened = Some(Opened { gate, standing, culprit, failures });
                self.decisions.grounds.insert(gate, (number, ground));
            }
            self.decisions.verdicts.push(verdict);
        }
    }

    /// For the gate of a stage: that stage, and the one that has blocked it or set it off.
    pub(crate) fn stage_at(&self, gate: usize) -> Option<(usize, Option<usize>)> {
        self.decisions.grounds.get(&gate).copied()
    }

    fn conclude(&mut self, number: usize, stage: &Stage, gate: usize, places: Range<usize>) {
        let verdict = self.decisions.verdicts[number];
        let cause_of = |stage: usize| self.decisions.results.get(&stage).and_then(|it| it.1);
        let (mut standing, cause) = match (verdict, &stage.summary) {
            (Verdict::Block(source), _) => {
                (Standing { failed: true, ..Standing::default() }, cause_of(stage_of(source)))
            }
            (Verdict::Skip { .. }, _) => (Standing::default(), None),
            (_, Summary::Fixed(standing)) => (*standing, None),
            (_, Summary::Hosts(tolerance)) => self.sum_up(gate, places, tolerance),
            (_, Summary::End(start)) => {
                let failure = self.decisions.failures.get(&Some(*start)).copied();
                let parts = (*start..number).filter_map(|it| self.decisions.results.get(&it));
                let pending = parts.into_iter().any(|(part, _)| part.pending);
                let ran = Standing { ran: true, changed: true, pending, ..Standing::default() };
                (Standing { failed: failure.is_some(), ..ran }, failure.and_then(cause_of))
            }
        };
        standing.doubtful |= doubt_of(verdict).is_some();
        if standing.failed {
            self.decisions.failures.entry(stage.parent).or_insert(number);
            if stage.failhard {
                self.decisions.halts.entry(stage.parent).or_insert(number);
            }
        }
        self.decisions.results.insert(number, (standing, cause));
    }

    fn sum_up(
        &self,
        gate: usize,
        places: Range<usize>,
        tolerance: &Tolerance,
    ) -> (Standing, Option<Cause>) {
        let mut sum = Standing { ran: true, ..Standing::default() };
        let (mut failures, mut cause, mut is_certain) = (0, None, false);
        for place in places {
            let (member, tally) = (&self.gates[gate].members[place], &self.tallies[gate]);
            let (own, is_absent) = (tally.members[place].1, member.role == Role::Absent);
            // As in Salt, a failure that is allowed counts as a change.
            let changed = own.changed || own.failed || tolerance.always_changes;
            if is_absent && tolerance.may_be_absent.contains(&member.host) {
                continue;
            } else if own.failed && !tolerance.excused.contains(&member.host) {
                failures += 1;
                let state = tally.first_failures.get(&place).copied();
                cause.get_or_insert(state.map_or(Cause::Host(member.host), Cause::State));
            }
            sum.changed |= changed;
            sum.pending |= own.pending;
            sum.doubtful |= own.doubtful || tally.in_doubt.contains(&place);
            is_certain |= changed && !own.doubtful;
        }
        sum.failed = failures > tolerance.allow_fail;
        sum.doubtful &= !is_certain;
        (sum, cause.filter(|_| sum.failed))
    }
}

fn stage_of(source: Source) -> usize {
    let (Source::Gate(stage) | Source::Step(stage)) = source;
    stage
}

impl Decisions {
    fn judge(&self, stage: &Stage) -> Verdict {
        if let Summary::End(start) = stage.summary {
            return self.verdicts[start];
        }
        let outer = stage.parent.map(|parent| self.verdicts[parent]);
        if let Some(verdict @ (Verdict::Skip { .. } | Verdict::Block(_))) = outer {
            return verdict;
        } else if let Some(&halt) = self.halts.get(&stage.parent) {
            return Verdict::Block(Source::Gate(halt));
        }
        // The rules are those of states, so a walker of one step is asked.
        let condition = |&(kind, other): &_| Condition::Requisite(kind, Source::Gate(other));
        let conditions = stage.requisites.iter().map(condition).collect();
        let mut walker = Walker::new([(Flow { conditions, ..Flow::default() }, false)]);
        for (_, other) in &stage.requisites {
            let unknown = Standing { failed: true, ..Standing::default() };
            walker.open(*other, self.results.get(other).map_or(unknown, |it| it.0));
        }
        match walker.advance() {
            Next::Start { verdict: Verdict::Run { watched_change, doubt }, .. } => {
                Verdict::Run { watched_change, doubt: doubt.or(outer.and_then(doubt_of)) }
            }
            Next::Start { verdict, .. } => verdict,
            _ => unreachable!("a lone step whose gates are open starts"),
        }
    }

    fn ground(&self, stage: &Stage, verdict: Verdict) -> Option<usize> {
        if let (Verdict::Block(source), _)
        | (_, Some(Doubt::Changes(source) | Doubt::Fails(source))) = (verdict, doubt_of(verdict))
        {
            return Some(stage_of(source));
        }
        let has_news = |(kind, other): &&(RequisiteKind, usize)| {
            !kind.keyword().starts_with("require")
                && self.results.get(other).is_some_and(|(it, _)| it.changed || it.failed)
        };
        stage.requisites.iter().find(has_news).map(|(_, other)| *other).or(stage.parent)
    }
}
