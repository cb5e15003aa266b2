//! A state that another host has delegated to this one.
//!
//! Its own host decides its requisites, retries it and keeps its debts. Here it is a program of one
//! step, which shares the host, and the turns at changing it, with the program that is in progress.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use saltmarsh_host_modules::{Attempt, Host};
use saltmarsh_model::program::{Mode, Program};
use saltmarsh_model::wire::{HostReply, Visit};

use super::attempt::StateAttempt;
use super::call::StepCall;
use super::context::RunContext;
use super::debts::Debts;
use super::forecast;
use crate::link::Link;
use crate::sync::locked;

/// `home` is that of this host's own program.
pub fn context(home: &RunContext, number: u64, visit: &Visit, link: Arc<Link>) -> RunContext {
    let mode = visit.mode;
    // A host outside the target is only looked at, whatever its visitors do.
    let host = match mode {
        _ if mode == home.mode => Arc::clone(&home.host),
        Mode::Apply => Arc::default(),
        Mode::DryRun => Arc::new(Host::for_dry_run()),
    };
    let program = Program {
        mode,
        holder: None,
        keep_lock: false,
        plan: None,
        steps: vec![visit.step.clone()],
        finished: Vec::new(),
        expected: Vec::new(),
    };
    let mut context = RunContext::on(host, program, Debts::default(), link);
    context.turns = home.turns.clone();
    context.alarm = home.alarm.clone();
    context.first_turn = home.steps.len().saturating_add(number as usize);
    context.follows = home.follows.load(Ordering::Relaxed).into();
    let memory = home.recorder().map(|recorder| super::memory::Memory {
        recorder: Arc::clone(recorder),
        terms: [(0, visit.terms.clone())].into(),
        visitor: Some(visit.visitor.clone()),
    });
    context.memory = memory.map(Into::into).unwrap_or_default();
    locked(&context.outlook).last_pending.clone_from(&visit.after);
    context
}

pub fn attempt(context: &RunContext, visit: &Visit, attempt: &Attempt) -> HostReply {
    let &Visit { peek, react, unlikely, .. } = visit;
    let call = StepCall { step: 0, peek, react, unlikely, ..StepCall::default() };
    if context.mode == Mode::Apply && !peek {
        context.open_record(0);
    }
    let result = StateAttempt::step(context, &call).run(attempt);
    let log = context.close_record(0).into_log();
    let promise = (result.as_ref().ok().filter(|_| !peek))
        .map(|outcome| forecast::conclude(context, 0, outcome));
    HostReply::Visited { result, promise: promise.unwrap_or_default(), log }
}
