//! One run's runners. Each walks its program with the real `Walker` and keeps a journal. What its
//! states come to, when its messages arrive and whether it survives are drawn at random.

use fastrand::Rng;
use saltmarsh_fleet::event::Stop;
use saltmarsh_model::program::{Debt, Flow, Mode, Program, Source};
use saltmarsh_model::wire::{FromRunner, HostReply, Notice, Refusal, ToRunner};
use saltmarsh_model::{Map, Outcome, RequisiteKind, Status, Value};
use saltmarsh_runner::walk::{Next, Verdict, Walker};
use tokio::sync::mpsc;

use crate::debts::Ledger;
use crate::fleets::Fleet;
use crate::machines::Machines;
use crate::rules::{self, Truth};

use crate::placements::Placement;
use saltmarsh_model::Failure;
use saltmarsh_model::wire::{ControllerCall, ControllerReply, HostCall, Visit};
use std::time::Duration;

/// The controller waits for no clock here, so it acts within a few turns or never.
const MAX_IDLE_TURNS: usize = 1000;

pub struct World<'a> {
    pub fleet: &'a Fleet,
    pub machines: &'a Machines,
    pub ledger: &'a mut Ledger,
    pub rng: &'a mut Rng,
    /// Nothing fails, and states change only when they are set off.
    pub is_calm: bool,
    pub truth: Truth,
    pub runners: Vec<Option<Runner>>,
}

pub struct Runner {
    program: Program,
    /// The chunk of each step.
    chunks: Vec<usize>,
    walker: Walker,
    running: Vec<Attempt>,
    /// What it has asked the controller to do for it. A request's id is its place here.
    requests: Vec<Attempt>,
    is_done: bool,
}

#[derive(Clone, Copy, Default)]
struct Attempt {
    step: usize,
    peek: bool,
    react: bool,
}

fn outcome(status: Status, changed: bool) -> Outcome {
    let changes = if changed { Map::new().with("changed", true) } else { Map::new() };
    Outcome { changes, ..Outcome::new(status, "") }
}

impl World<'_> {
    /// Goes on until it is dropped.
    pub async fn turn(&mut self, stops: mpsc::Sender<Stop>) {
        let mut idle_turns = 0;
        loop {
            if self.mishap(1500) {
                let _ = stops.try_send(if self.rng.bool() { Stop::Drain } else { Stop::Cancel });
            }
            let has_work = |&host: &usize| {
                let mut machine = self.machines.get(host);
                machine.receive();
                let running = self.runners[host].as_ref().map_or(0, |it| it.running.len());
                running + machine.inbound.len() + machine.outbound.len() > 0
            };
            let busy: Vec<usize> = (0..self.runners.len()).filter(has_work).collect();
            let Some(host) = self.rng.choice(busy) else {
                idle_turns += 1;
                assert!(idle_turns < MAX_IDLE_TURNS, "the run is stuck");
                tokio::task::yield_now().await;
                continue;
            };
            idle_turns = 0;
            match self.rng.usize(0..7) {
                _ if self.mishap(150) => self.lose_a_host(),
                0 => tokio::task::yield_now().await,
                1 | 2 => self.obey(host),
                3 | 4 => drop(self.transmit(host)),
                _ => self.end_a_step(host),
            }
            self.advance(host);
        }
    }

    fn mishap(&mut self, one_in: usize) -> bool {
        !self.is_calm && self.rng.usize(0..one_in) == 0
    }

    fn runner(&mut self, host: usize) -> &mut Runner {
        self.runners[host].as_mut().expect("it has no program")
    }

    fn notify(&self, host: usize, notice: Notice) {
        self.machines.get(host).outbound.push_back(FromRunner::Notice(notice));
    }

    fn transmit(&mut self, host: usize) -> Option<()> {
        let message = self.machines.get(host).transmit()?;
        if let FromRunner::Notice(Notice::Finished { step, .. }) = message {
            let chunk = self.runner(host).chunks[step];
            self.truth.reported[host][chunk] = true;
        }
        Some(())
    }

    fn obey(&mut self, host: usize) {
        let Some(message) = self.machines.get(host).inbound.pop_front() else { return };
        match (message, &mut self.runners[host]) {
            (ToRunner::Run(program), _) => self.start(host, program),
            (ToRunner::Ask { id, question: HostCall::Guest { call, .. }, .. }, _) => {
                let HostCall::Visit(visit) = *call else { panic!("it is no visit") };
                let answer = Ok(self.visit(host, &visit));
                self.machines.get(host).outbound.push_back(FromRunner::Answer { id, answer });
            }
            (ToRunner::Reply { id, reply }, Some(runner)) => {
                let attempt = runner.requests[id as usize];
                let result = reply.and_then(|reply| match reply {
                    ControllerReply::Delegated { result, .. } => result,
                    other => panic!("{other:?} is no outcome"),
                });
                self.end(host, attempt, result.unwrap_or(outcome(Status::Failed, false)));
            }
            (ToRunner::Ask { id, .. }, _) => {
                let answer = Ok(HostReply::Value(Value::Null));
                self.machines.get(host).outbound.push_back(FromRunner::Answer { id, answer });
            }
            (ToRunner::Gate { gate, standing, .. }, Some(it)) => it.walker.open(gate, standing),
            (ToRunner::Drain | ToRunner::Cancel, Some(runner)) => runner.walker.halt(),
            (ToRunner::Settle(paid), Some(runner)) => {
                assert!(runner.program.keep_lock, "a journal is written without the lock");
                self.machines.get(host).journal.retain(|debt| debt.watcher != paid);
            }
            _ => {}
        }
    }

    fn start(&mut self, host: usize, program: Program) {
        if self.mishap(60) {
            self.fail_the_rest(host);
            return self.notify(host, Notice::Refused(Refusal::Locked { holder: "ann".into() }));
        }
        let (journal, real) =
            (self.machines.get(host).journal.clone(), program.mode == Mode::Apply);
        let mut walker = Walker::new(program.steps.iter().map(|step| {
            let (parallel, failhard) = (real && step.flow.parallel, real && step.flow.failhard);
            let mut own = journal.iter().filter(|debt| debt.watcher.host.is_none());
            let owed = step.owed.is_some() || own.any(|it| it.watcher.identity == step.identity);
            (Flow { parallel, failhard, ..step.flow.clone() }, owed)
        }));
        let declared = &self.fleet.hosts[host].chunks;
        let chunk = |id: &String| declared.iter().position(|chunk| chunk.id == *id).unwrap();
        let chunks: Vec<usize> = program.steps.iter().map(|step| chunk(&step.id)).collect();
        for &(step, standing) in &program.finished {
            walker.inherit(step, standing);
            self.truth.results[host][chunks[step]].get_or_insert(standing);
        }
        self.runners[host] = Some(Runner {
            program,
            chunks,
            walker,
            running: Vec::new(),
            requests: Vec::new(),
            is_done: false,
        });
    }

    fn advance(&mut self, host: usize) {
        while let Some(runner) = self.runners[host].as_mut().filter(|runner| !runner.is_done) {
            match runner.walker.advance() {
                Next::Start { step, verdict } => self.start_step(host, step, verdict),
                Next::Peek { step, .. } => {
                    self.begin(host, Attempt { step, peek: true, react: false });
                }
                Next::Wait { .. } => return,
                Next::Done => {
                    runner.is_done = true;
                    for step in Vec::from_iter(runner.walker.unstarted()) {
                        self.report(host, step, outcome(Status::NotRun, false), None);
                    }
                    self.notify(host, Notice::Done);
                }
            }
        }
    }

    fn start_step(&mut self, host: usize, step: usize, verdict: Verdict) {
        let chunk = self.runner(host).chunks[step];
        self.ledger.check_verdict(self.fleet, &self.truth, (host, chunk), verdict);
        let (status, blocked_by) = match verdict {
            Verdict::Run { watched_change: react, .. } => {
                rules::check_start(self.fleet, &self.truth, host, chunk);
                let again = std::mem::replace(&mut self.truth.started[host][chunk], true);
                assert!(!again, "it started twice");
                self.notify(host, Notice::Started { step });
                return self.begin(host, Attempt { step, peek: false, react });
            }
            Verdict::Skip { kind: RequisiteKind::Listen, .. } => (Status::Dormant, None),
            Verdict::Skip { .. } => (Status::Skipped, None),
            // The target of a `prereq` has no result yet that could be blamed.
            Verdict::Block(Source::Step(target)) if target > step => (Status::Failed, None),
            Verdict::Block(source) => (Status::Blocked, Some(source)),
        };
        let attempt = Attempt { step, ..Attempt::default() };
        self.finish(host, attempt, outcome(status, false), blocked_by);
    }

    /// The controller does the work of a state that is placed on another host.
    fn begin(&mut self, host: usize, attempt: Attempt) {
        let Attempt { step, peek, react } = attempt;
        let chunk = self.runner(host).chunks[step];
        let Some(placement) = self.fleet.hosts[host].placements.get(&chunk) else {
            return self.runner(host).running.push(attempt);
        };
        self.truth.followers += usize::from(matches!(placement, Placement::Follows(_)));
        let requests = &mut self.runner(host).requests;
        let id = requests.len() as u64;
        requests.push(attempt);
        let request =
            ControllerCall::Attempt { step, peek, react, timeout: Duration::from_secs(600) };
        self.notify(host, Notice::Request { id, request });
    }

    fn visit(&mut self, host: usize, visit: &Visit) -> HostReply {
        let real = visit.mode == Mode::Apply && !visit.peek;
        let result = match &self.runners[host] {
            Some(Runner { program, .. }) => {
                assert!(!real || program.keep_lock, "a visit changes a host without its lock");
                self.truth.visits += 1;
                Ok(self.draw(real, visit.react))
            }
            None => Err(Failure::new("no run is in progress")),
        };
        HostReply::Visited { result, promise: Default::default(), log: Default::default() }
    }

    fn end_a_step(&mut self, host: usize) {
        let Some(runner) = &mut self.runners[host] else { return };
        let Some(place) = self.rng.choice(0..runner.running.len()) else { return };
        let attempt = runner.running.swap_remove(place);
        let real = runner.program.mode == Mode::Apply && !attempt.peek;
        if real && self.mishap(32) {
            return self.reboot(host, attempt);
        }
        let outcome = self.draw(real, attempt.react);
        self.end(host, attempt, outcome);
    }

    fn draw(&mut self, real: bool, react: bool) -> Outcome {
        match if self.is_calm { usize::MAX } else { self.rng.usize(1..32) } {
            1..4 => outcome(Status::Failed, real),
            4 => outcome(Status::Failed, false),
            5 => outcome(Status::TimedOut, false),
            draw if draw < 18 || react => {
                outcome(if real { Status::Changed } else { Status::WouldChange }, true)
            }
            _ => outcome(Status::Unchanged, false),
        }
    }

    fn end(&mut self, host: usize, attempt: Attempt, outcome: Outcome) {
        if attempt.peek {
            return self.runner(host).walker.peeked(attempt.step, outcome.standing());
        }
        self.finish(host, attempt, outcome, None);
    }

    fn finish(&mut self, host: usize, attempt: Attempt, outcome: Outcome, by: Option<Source>) {
        self.runner(host).walker.finish(attempt.step, outcome.standing());
        self.keep_books(host, attempt, &outcome);
        self.report(host, attempt.step, outcome, by);
    }

    /// Updates the host's journal as a runner does, and the oracle's ledger.
    fn keep_books(&mut self, host: usize, attempt: Attempt, outcome: &Outcome) {
        let Some(runner) = self.runners[host].as_ref().filter(|it| it.program.mode == Mode::Apply)
        else {
            return;
        };
        let (step, chunk) = (&runner.program.steps[attempt.step], runner.chunks[attempt.step]);
        // A step that is skipped or blocked pays nothing on its own host.
        let stays_due = !outcome.standing().ran;
        let journal = &mut self.machines.get(host).journal;
        journal.retain(|Debt { watcher, .. }| {
            let is_own = watcher.host.is_none() && watcher.identity == step.identity;
            !is_own || stays_due || !watcher.is_settled_by(outcome.status)
        });
        self.ledger.note_end(&self.truth, (host, chunk), outcome.status, attempt.react);
        if !outcome.changes.is_empty() {
            for watcher in &step.watchers {
                journal.retain(|debt| debt.watcher != *watcher);
                journal.push(Debt { watcher: watcher.clone(), cause: step.id.clone() });
            }
            self.ledger.note_change(self.fleet, (host, chunk));
        }
    }

    fn report(&mut self, host: usize, step: usize, outcome: Outcome, blocked_by: Option<Source>) {
        let chunk = self.runner(host).chunks[step];
        self.truth.results[host][chunk] = Some(outcome.standing());
        let promise = Default::default();
        self.notify(host, Notice::Finished { step, outcome, blocked_by, promise });
    }

    fn reboot(&mut self, host: usize, attempt: Attempt) {
        let (rebooted, boot) = (outcome(Status::Changed, true), self.machines.get(host).boot());
        self.keep_books(host, attempt, &rebooted);
        self.notify(host, Notice::Rebooting { step: attempt.step, boot });
        while self.transmit(host).is_some() {}
        self.machines.get(host).disconnect();
        let Runner { chunks, running, requests, .. } = self.runners[host].take().unwrap();
        self.truth.results[host][chunks[attempt.step]] = Some(rebooted.standing());
        for Attempt { step, .. } in running.into_iter().filter(|it| !it.peek) {
            self.truth.results[host][chunks[step]] =
                Some(outcome(Status::Unknown, false).standing());
        }
        for Attempt { step, .. } in requests.into_iter().filter(|it| !it.peek) {
            let unknown = outcome(Status::Unknown, false).standing();
            self.truth.results[host][chunks[step]].get_or_insert(unknown);
        }
        self.truth.reboots.push((host, chunks[attempt.step]));
    }

    fn lose_a_host(&mut self) {
        let host = self.rng.usize(0..self.runners.len());
        if self.runners[host].take().is_some() {
            self.machines.get(host).disconnect();
            self.fail_the_rest(host);
        }
    }

    fn fail_the_rest(&mut self, host: usize) {
        for result in &mut self.truth.results[host] {
            result.get_or_insert(outcome(Status::NotRun, false).standing());
        }
    }
}
