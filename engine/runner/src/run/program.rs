//! One program in progress: starts the steps that the walker allows, and reports on them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use saltmarsh_host_modules::is_shared;
use saltmarsh_model::program::{Flow, Mode, Program, Source, Step, Supply, Watcher};
use saltmarsh_model::promise::{Latitude, Promise};
use saltmarsh_model::wire::Notice;
use saltmarsh_model::{Outcome, RequisiteKind, Standing, Status};

use super::call::StepCall;
use super::context::RunContext;
use super::debts::Debts;
use super::{aggregate, forecast, retry};
use crate::input::Input;
use crate::journal::Journal;
use crate::link::Link;
use crate::sync::locked;
use crate::threads;
use crate::walk::{Doubt, Next, Verdict, Walker};

pub struct Run {
    context: Arc<RunContext>,
    walker: Walker,
    inbox: Sender<Input>,
    keep_lock: bool,
    /// For each step, the state whose change it did not react to in an earlier run.
    owed: Vec<Option<String>>,
    gate_reasons: HashMap<usize, String>,
    /// Why a look ahead at a `prereq` target failed.
    peek_failures: HashMap<usize, String>,
    /// The steps that are over, and have not failed.
    succeeded: HashSet<usize>,
    reported_wait: Option<(usize, usize)>,
    stopped: bool,
}

impl Run {
    pub fn new(program: Program, journal: Journal, link: Arc<Link>, inbox: Sender<Input>) -> Self {
        let (debts, owed) = Debts::open(journal, &program.steps, program.mode);
        // A dry run goes one step at a time, and shows what comes after a `failhard` too.
        let real = program.mode == Mode::Apply;
        let flows = program.steps.iter().map(|step| Flow {
            parallel: real && step.flow.parallel && !must_keep_order(step),
            failhard: real && step.flow.failhard,
            ..step.flow.clone()
        });
        let mut walker = Walker::new(flows.zip(owed.iter().map(Option::is_some)));
        program.finished.iter().for_each(|&(step, standing)| walker.inherit(step, standing));
        Self {
            walker,
            keep_lock: program.keep_lock,
            context: Arc::new(RunContext::new(program, debts, link)),
            inbox,
            owed,
            gate_reasons: HashMap::new(),
            peek_failures: HashMap::new(),
            succeeded: HashSet::new(),
            reported_wait: None,
            stopped: false,
        }
    }

    pub fn context(&self) -> Arc<RunContext> {
        Arc::clone(&self.context)
    }

    pub fn keeps_lock(&self) -> bool {
        self.keep_lock
    }

    pub fn open(&mut self, gate: usize, standing: Standing, reason: String) {
        self.walker.open(gate, standing);
        self.gate_reasons.insert(gate, reason);
    }

    pub fn drain(&mut self) {
        self.stopped = true;
        self.walker.halt();
        self.context.drain();
    }

    pub fn cancel(&mut self) {
        self.drain();
        self.context.cancel();
    }

    pub fn settle(&self, settled: &Watcher) {
        locked(&self.context.debts).settle(settled);
    }

    /// Starts all that can start. Returns whether the program is over.
    pub fn advance(&mut self) -> bool {
        loop {
            match self.walker.advance() {
                Next::Start { step, verdict } => self.start(step, verdict, false),
                Next::Peek { step, verdict } => self.start(step, verdict, true),
                Next::Wait { on } => {
                    if let Some((step, gate)) = on.filter(|_| on != self.reported_wait) {
                        self.reported_wait = on;
                        self.context.link.notify(Notice::Waiting { step, gate }, true);
                    }
                    return false;
                }
                Next::Done => {
                    self.report_unstarted();
                    return true;
                }
            }
        }
    }

    pub fn finished(&mut self, step: usize, mut outcome: Outcome, blocked_by: Option<Source>) {
        if outcome.status == Status::WouldChange {
            self.say_why(step, &mut outcome);
        }
        if let Some(cause) = self.owed[step].as_ref().filter(|_| !outcome.changes.is_empty()) {
            outcome.comment += &format!(" (still due from an earlier run's change to {cause})");
        }
        self.walker.finish(step, outcome.standing());
        self.succeeded.extend((!outcome.status.is_failure()).then_some(step));
        let drifted = outcome.status == Status::Drifted;
        if drifted {
            self.drain();
        }
        if outcome.status.is_failure() {
            locked(&self.context.unfulfilled).add(&self.context.steps[step]);
        }
        let promise = forecast::conclude(&self.context, step, &outcome);
        let urgent = drifted || self.context.steps[step].awaited;
        self.context.link.notify(Notice::Finished { step, outcome, blocked_by, promise }, urgent);
    }

    pub fn peeked(&mut self, step: usize, outcome: Outcome) {
        self.walker.peeked(step, outcome.standing());
        if outcome.status.is_failure() {
            self.peek_failures.insert(step, outcome.comment);
        }
    }

    fn start(&mut self, step: usize, verdict: Verdict, peek: bool) {
        let (outcome, blocked_by) = match verdict {
            Verdict::Run { watched_change, doubt } => {
                let react = watched_change && !peek;
                let caveat = doubt.map(|doubt| self.caveat(doubt));
                let unlikely = matches!(doubt, Some(Doubt::Fails(_)));
                let followers = if peek {
                    0
                } else {
                    aggregate::followers(&self.context, step, &self.succeeded)
                };
                return self.spawn(StepCall { step, peek, react, caveat, unlikely, followers });
            }
            Verdict::Skip { kind, doubt } => {
                (Outcome { caveat: doubt.map(|doubt| self.caveat(doubt)), ..skipped(kind) }, None)
            }
            Verdict::Block(source) => self.blocked(step, source),
        };
        if peek {
            return self.peeked(step, outcome);
        }
        self.finished(step, outcome, blocked_by);
    }

    fn spawn(&self, call: StepCall) {
        let (context, inbox, step, peek) =
            (self.context(), self.inbox.clone(), call.step, call.peek);
        if !peek && !aggregate::has_started(&context, step) {
            context.link.notify(Notice::Started { step }, false);
        }
        let report = move |inbox: &Sender<Input>, outcome| {
            let _ = inbox.send(if peek {
                Input::Peeked { step, outcome }
            } else {
                Input::Finished { step, outcome }
            });
        };
        if let Err(failure) = threads::start(move || report(&inbox, retry::run(&context, &call))) {
            report(&self.inbox, Outcome::new(Status::Failed, failure.message));
        }
    }

    fn blocked(&self, step: usize, source: Source) -> (Outcome, Option<Source>) {
        let comment = match source {
            // Only a `prereq` looks ahead, and its target has no failure of its own to point at.
            Source::Step(target) if target > step => {
                let cause = self.peek_failures.get(&target).map_or("", String::as_str);
                let comment = format!("its prereq {} would fail: {cause}", self.describe(source));
                return (Outcome::new(Status::Failed, comment), None);
            }
            Source::Step(_) => format!("its requisite {} failed", self.describe(source)),
            Source::Gate(_) => self.describe(source).to_owned(),
        };
        (Outcome::new(Status::Blocked, comment), Some(source))
    }

    fn say_why(&self, step: usize, outcome: &mut Outcome) {
        let triggers = self.walker.triggers(step).into_iter();
        let triggers = Vec::from_iter(triggers.map(|(kind, source)| (kind, self.describe(source))));
        let is_owed = self.owed[step].is_some();
        if let Some(reason) = forecast::reason(&self.context, step, &triggers, is_owed) {
            // After a script of several lines it would read as a part of the last.
            let separator = if outcome.comment.contains('\n') { "\n" } else { ", " };
            outcome.comment += &format!("{separator}as {reason}");
        }
    }

    fn caveat(&self, doubt: Doubt) -> String {
        match doubt {
            Doubt::Fails(source) => format!("runs if {} fails", self.describe(source)),
            Doubt::Changes(source) => format!("runs if {} changes", self.describe(source)),
        }
    }

    fn describe(&self, source: Source) -> &str {
        match source {
            Source::Step(step) => &self.context.steps[step].id,
            Source::Gate(gate) => self.gate_reasons.get(&gate).map_or("", String::as_str),
        }
    }

    fn report_unstarted(&self) {
        let outcome = if self.stopped {
            Outcome::new(Status::NotRun, "the run was stopped before its turn")
        } else {
            Outcome::new(Status::Abandoned, "an earlier state with failhard failed")
        };
        for step in self.walker.unstarted() {
            let outcome = retry::left_over(&self.context, step).unwrap_or_else(|| outcome.clone());
            self.context.link.notify(
                Notice::Finished { step, outcome, blocked_by: None, promise: Promise::default() },
                false,
            );
        }
    }
}

/// A plan forecasts its states one after another. One that changes something that others may read
/// or change too would make their forecasts untrue if it finished in another order. One
/// that is to change nothing must look before a later state changes what it looks at.
fn must_keep_order(step: &Step) -> bool {
    let Some(Promise { effects, latitude }) = &step.promise else { return false };
    let only_looks = effects.is_empty() && *latitude != Latitude::Open;
    !matches!(step.task.supply, Supply::Delegated { .. })
        && (only_looks || effects.iter().any(is_shared))
}

fn skipped(kind: RequisiteKind) -> Outcome {
    match kind {
        RequisiteKind::Listen => Outcome::new(Status::Dormant, "nothing it listens to changed"),
        RequisiteKind::Prereq => Outcome::new(Status::Skipped, "its prereq is not going to change"),
        RequisiteKind::OnFail => {
            Outcome::new(Status::Skipped, "its onfail requisites did not fail")
        }
        _ => Outcome::new(Status::Skipped, "none of its onchanges requisites changed"),
    }
}
