//! Walks one host's steps in order, and says which may start. No I/O happens here.

mod verdict;

use std::collections::HashMap;

use saltmarsh_model::program::{Condition, Flow, Source};
use saltmarsh_model::{RequisiteKind, Standing};
pub(crate) use verdict::is_trigger;
pub use verdict::{Doubt, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Act on the verdict, then call `finish`.
    Start {
        step: usize,
        verdict: Verdict,
    },
    /// For a `prereq`: find out whether the step would change, then call `peeked`.
    Peek {
        step: usize,
        verdict: Verdict,
    },
    /// Nothing can start until a step finishes or a gate opens. `on` is a step and its gate.
    Wait {
        on: Option<(usize, usize)>,
    },
    Done,
}

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Ahead,
    Running,
    Over(Standing),
}

pub struct Walker {
    flows: Vec<Flow>,
    owed: Vec<bool>,
    runs: Vec<Progress>,
    peeks: Vec<Progress>,
    gates: HashMap<usize, Standing>,
    /// The first step that has neither started nor been set aside.
    cursor: usize,
    /// Parallel steps that the cursor has passed while their requisites were still open.
    set_aside: Vec<usize>,
    /// The running step that the later ones wait for.
    foreground: Option<usize>,
    busy: usize,
    halted: bool,
}

impl Walker {
    /// Each step comes with whether it owes a reaction from an earlier run.
    pub fn new(steps: impl IntoIterator<Item = (Flow, bool)>) -> Self {
        let (flows, owed): (Vec<Flow>, Vec<bool>) = steps.into_iter().unzip();
        Self {
            runs: vec![Progress::Ahead; flows.len()],
            peeks: vec![Progress::Ahead; flows.len()],
            flows,
            owed,
            gates: HashMap::new(),
            cursor: 0,
            set_aside: Vec::new(),
            foreground: None,
            busy: 0,
            halted: false,
        }
    }

    /// Takes a step as finished by an earlier runner, before a reboot.
    pub fn inherit(&mut self, step: usize, standing: Standing) {
        self.runs[step] = Progress::Over(standing);
    }

    pub fn advance(&mut self) -> Next {
        let next = if self.halted { self.idle() } else { self.choose() };
        match next {
            Next::Start { step, .. } => self.runs[step] = Progress::Running,
            Next::Peek { step, .. } => self.peeks[step] = Progress::Running,
            Next::Wait { .. } | Next::Done => return next,
        }
        self.busy += 1;
        next
    }

    pub fn finish(&mut self, step: usize, standing: Standing) {
        self.runs[step] = Progress::Over(standing);
        self.foreground.take_if(|running| *running == step);
        self.busy -= 1;
        self.halted |= standing.failed && self.flows[step].failhard;
    }

    pub fn peeked(&mut self, step: usize, standing: Standing) {
        self.peeks[step] = Progress::Over(standing);
        self.busy -= 1;
    }

    pub fn open(&mut self, gate: usize, standing: Standing) {
        self.gates.insert(gate, standing);
    }

    /// Lets running steps finish, and starts no more.
    pub fn halt(&mut self) {
        self.halted = true;
    }

    pub fn unstarted(&self) -> impl Iterator<Item = usize> {
        (0..self.runs.len()).filter(|&step| matches!(self.runs[step], Progress::Ahead))
    }

    /// The requisites that called for a step that has started.
    pub(crate) fn triggers(&self, step: usize) -> Vec<(RequisiteKind, Source)> {
        self.targets(step, step).map(|targets| verdict::triggers(&targets)).unwrap_or_default()
    }

    fn idle(&self) -> Next {
        if self.busy == 0 { Next::Done } else { Next::Wait { on: None } }
    }

    fn choose(&mut self) -> Next {
        let mut waiting = None;
        for position in 0..self.set_aside.len() {
            let step = self.set_aside[position];
            match self.judge(step, step) {
                Ok(verdict) => {
                    self.set_aside.remove(position);
                    return Next::Start { step, verdict };
                }
                Err(wait @ Next::Wait { .. }) => waiting = waiting.or(Some(wait)),
                Err(peek) => return peek,
            }
        }
        while let (None, Some(flow)) = (self.foreground, self.flows.get(self.cursor)) {
            let step = self.cursor;
            if let Progress::Over(_) = self.runs[step] {
                self.cursor += 1;
                continue;
            }
            if flow.listener && (self.busy > 0 || waiting.is_some()) {
                break;
            }
            match self.judge(step, step) {
                Ok(verdict) => {
                    self.foreground = (!flow.parallel).then_some(step);
                    self.cursor += 1;
                    return Next::Start { step, verdict };
                }
                Err(wait @ Next::Wait { .. }) if flow.parallel => {
                    waiting = waiting.or(Some(wait));
                    self.set_aside.push(step);
                    self.cursor += 1;
                }
                Err(next) => return next,
            }
        }
        waiting.unwrap_or_else(|| self.idle())
    }

    /// The verdict on `step` at the turn of `asker`, or what must happen before there is one.
    /// They differ when `asker` looks ahead at the target of its `prereq`.
    fn judge(&self, step: usize, asker: usize) -> Result<Verdict, Next> {
        let targets = self.targets(step, asker)?;
        Ok(verdict::decide(&targets, self.flows[step].listener, self.owed[step]))
    }

    /// How each of the step's requisites stands.
    fn targets(&self, step: usize, asker: usize) -> Result<Vec<(Condition, Standing)>, Next> {
        let flow = &self.flows[step];
        let mut targets = Vec::with_capacity(flow.conditions.len());
        let is_prereq =
            |c: &&Condition| matches!(c, Condition::Requisite(RequisiteKind::Prereq, _));
        // Looking ahead comes last, so that it sees the host as it is just before the step.
        let others = flow.conditions.iter().filter(|condition| !is_prereq(condition));
        for &condition in others.chain(flow.conditions.iter().filter(is_prereq)) {
            let progress = match condition {
                Condition::Requisite(RequisiteKind::Prereq, Source::Step(target)) => {
                    if let Progress::Ahead = self.peeks[target] {
                        let verdict = self.judge(target, asker)?;
                        return Err(Next::Peek { step: target, verdict });
                    }
                    self.peeks[target]
                }
                Condition::Requisite(_, Source::Step(target)) if target < asker => {
                    self.runs[target]
                }
                // Looking ahead cannot wait for what comes after the asker.
                Condition::Requisite(_, Source::Step(_)) => continue,
                Condition::Turn(_) if step != asker => continue,
                Condition::Requisite(_, Source::Gate(gate)) | Condition::Turn(gate) => {
                    let closed = Next::Wait { on: Some((asker, gate)) };
                    Progress::Over(*self.gates.get(&gate).ok_or(closed)?)
                }
            };
            let Progress::Over(standing) = progress else { return Err(Next::Wait { on: None }) };
            targets.push((condition, standing));
        }
        Ok(targets)
    }
}
