//! Package states that follow each other, and make one transaction.
//!
//! The first of them does that at its turn. Each state's share is checked, logged and remembered as
//! its own action, and its outcome waits for its own turn. Whenever there is a doubt, fewer states
//! go together, and the others run as they would without this.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_host_modules::packages::{Joint, PackageAction, Wish};
use saltmarsh_host_modules::{Action, Attempt, Observer, Resource, Result};
use saltmarsh_host_states::{Diff, aggregate, loader};
use saltmarsh_model::program::{Condition, Mode, Source, Step, Supply};
use saltmarsh_model::wire::Notice;
use saltmarsh_model::{Failure, Map, Outcome, RequisiteKind, Status};

use super::attempt::StateAttempt;
use super::call::StepCall;
use super::context::{Advance, RunContext};
use crate::bounded;
use crate::sync::locked;

/// Each share is taken within the one before it, so this bounds the depth of the stack.
const MAX_FOLLOWERS: usize = 99;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(30);

/// A state that has a share.
struct Member {
    call: StepCall,
    attempt: Attempt,
    diff: Diff,
}

/// How many of the steps after `first` are sure to run next, and are like it.
pub fn followers(context: &RunContext, first: usize, succeeded: &HashSet<usize>) -> usize {
    let leader = &context.steps[first];
    let may_join = |number: usize| {
        let Step { task, flow, .. } = &context.steps[number];
        context.aggregated.get().is_some_and(|all| all.contains(&number))
            && matches!(task.supply, Supply::Ready(_))
            && (task.guards.is_none() && task.retry.is_none() && !flow.parallel && !flow.listener)
            && task.timeout == leader.task.timeout
            && aggregate::go_together(&leader.task, task)
            && !locked(&context.advances).contains_key(&number)
    };
    if context.mode != Mode::Apply || !may_join(first) {
        return 0;
    }
    let is_met = |condition: &Condition| match *condition {
        Condition::Requisite(RequisiteKind::Require | RequisiteKind::Watch, source) => match source
        {
            Source::Step(step) => succeeded.contains(&step),
            Source::Gate(_) => leader.flow.conditions.contains(condition),
        },
        Condition::Requisite(..) => false,
        Condition::Turn(_) => leader.flow.conditions.contains(condition),
    };
    let follows = |&number: &usize| {
        !context.steps[number - 1].flow.failhard
            && may_join(number)
            && context.steps[number].flow.conditions.iter().all(is_met)
    };
    (first + 1..context.steps.len()).take(MAX_FOLLOWERS).take_while(follows).count()
}

/// Whether the controller has been told that `step` is at work in a joint transaction.
pub fn has_started(context: &RunContext, step: usize) -> bool {
    context.is_acting(step)
}

/// Leaves an [`Advance`] for each step that it has done something for.
pub fn lead(context: &Arc<RunContext>, call: &StepCall) {
    if call.followers == 0 {
        return;
    }
    let (first, count) = (call.step, call.followers + 1);
    let timeout = context.steps[first].task.timeout.saturating_mul(count as u32);
    let own = Arc::clone(context);
    let work = move |attempt: &Attempt| join(&own, first, count, attempt);
    // A state that has no outcome yet meets the same failure at its own attempt.
    let _ = context.with_attempt_of(first, timeout, |attempt| bounded::within(attempt, work));
}

fn join(
    context: &Arc<RunContext>,
    mut first: usize,
    count: usize,
    attempt: &Attempt,
) -> Result<()> {
    let (host, end) = (context.host.observer(attempt), first + count);
    let resources = BTreeSet::from([Resource::Packages, Resource::Accounts]);
    let turns = context.turns.get();
    let _turn =
        turns.map(|it| it.take(context.first_turn + first, &resources, attempt)).transpose()?;
    if !host.can_join_transactions()? {
        return Ok(());
    }
    let steps = &context.steps[first..end];
    host.observe_together(steps.iter().flat_map(|it| aggregate::names(&it.task)).collect());

    // What is in order before anything is done needs no second look. The first state that has work
    // leads at its own turn.
    let leader = first;
    let action = loop {
        let diff = plan(&context.steps[first], &host)?;
        match diff.actions.into_iter().next() {
            Some(Action::Package(action)) if first == leader => break action,
            None if diff.changes.is_empty() => {
                advance(context, first, Outcome::applied(diff.comment, diff.changes), true);
            }
            _ => return Ok(()),
        }
        first += 1;
        if first == end {
            return Ok(());
        }
    };
    host.refresh_for(&action)?;
    let wishes = Vec::from_iter(steps.iter().map_while(|step| wish(step, &host)));

    let mut wishes = &wishes[..];
    while let Some(joint) = host.join(wishes)? {
        let members = members(context, first, &joint, attempt);
        let breaks_promise = |member: &Member| {
            context.open_record(member.call.step);
            let own = context.host.observer(&member.attempt);
            StateAttempt::step(context, &member.call).check_whole(&member.diff, &own).is_err()
        };
        let refused = members.iter().position(breaks_promise);
        let is_stopping = !context.pause(Duration::ZERO);
        if refused.is_none() && !is_stopping {
            return transact(context, &joint, &members);
        }
        members[1..].iter().for_each(|member| drop(context.close_record(member.call.step)));
        wishes = &wishes[..refused.filter(|_| !is_stopping).map_or(0, |it| joint.shares[it].place)];
    }
    Ok(())
}

fn plan(step: &Step, host: &Observer<'_>) -> Result<Diff> {
    let Supply::Ready(supplied) = &step.task.supply else {
        return Err(Failure::new("the controller did not supply this state"));
    };
    (loader(&step.task.function).load)(&step.task.arguments, supplied)?.plan(host)
}

/// `None` for a state that would fail, or that has more to do than one transaction.
fn wish(step: &Step, host: &Observer<'_>) -> Option<Wish> {
    let action = match &plan(step, host).ok()?.actions[..] {
        [] => None,
        [Action::Package(action)] if !action.is_completion() => Some(action.clone()),
        _ => return None,
    };
    Some(Wish { names: aggregate::names(&step.task), action })
}

fn members(context: &Arc<RunContext>, first: usize, joint: &Joint, whole: &Attempt) -> Vec<Member> {
    let mut members = Vec::new();
    for (index, share) in joint.shares.iter().enumerate() {
        let step = first + share.place;
        let attempt = match index {
            0 => whole.clone(),
            _ => Attempt::new(whole.remaining(), context.supervisor(Some(step))),
        };
        joint.cast(index, &attempt);
        let diff = Diff::change("", Map::new(), vec![Action::Package(share.action.clone())]);
        members.push(Member { call: StepCall { step, ..StepCall::default() }, attempt, diff });
    }
    members
}

fn transact(context: &RunContext, joint: &Joint, members: &[Member]) -> Result<()> {
    for (index, member) in members.iter().enumerate() {
        let (step, cut_short) = (member.call.step, "the joint transaction was cut short");
        advance(context, step, Outcome::new(Status::Unknown, cut_short), false);
        if index > 0 {
            context.link.notify(Notice::Started { step }, false);
        }
    }
    let before = context.host.observer(&members[0].attempt).package_listing()?;
    let result = take_shares(context, joint, members, 0);

    // The transaction may have used up all the time.
    let review = Attempt::unsupervised(REVIEW_TIMEOUT);
    let accounts = aggregate::accounts(joint, &before, &context.host.observer(&review))?;
    // A failure that no package accounts for, as of a trigger, is that of every state.
    let common = result.as_ref().err().filter(|_| accounts.iter().all(|it| it.is_complete));
    for (member, account) in members.iter().zip(accounts) {
        let failed = |cause: &str| Outcome {
            changes: account.changes.clone(),
            ..Outcome::new(Status::Failed, format!("{}: {cause}", account.comment))
        };
        let outcome = match (common, &result) {
            (Some(failure), _) => failed(&failure.message),
            _ if account.is_complete => Outcome {
                destructive: member.diff.actions.iter().any(is_removal),
                ..Outcome::applied(&account.comment, account.changes.clone())
            },
            (_, Err(failure)) => failed(&failure.message),
            (_, Ok(())) => failed("that was not done"),
        };
        advance(context, member.call.step, outcome, account.is_complete);
    }
    Ok(())
}

/// All shares are begun before the transaction, so that a kill loses no debt and no history.
fn take_shares(
    context: &RunContext,
    joint: &Joint,
    members: &[Member],
    index: usize,
) -> Result<()> {
    let Some(Member { call, attempt, diff }) = members.get(index) else {
        return joint.perform(&context.host.actor(&members[0].attempt));
    };
    let (state, actor) = (StateAttempt::step(context, call), context.host.actor(attempt));
    state.announce_change()?;
    state.noting(diff.clone(), &actor.observer, |_| {
        joint.shares[index].take(&actor, || take_shares(context, joint, members, index + 1))
    })
}

fn is_removal(action: &Action) -> bool {
    matches!(action, Action::Package(PackageAction::Remove { .. }))
}

fn advance(context: &RunContext, step: usize, outcome: Outcome, is_final: bool) {
    locked(&context.advances).insert(step, Advance { outcome, is_final });
}
