//! Why a planned change happens, where its diff does not tell.

use std::collections::HashSet;

use saltmarsh_host_modules::Action;
use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_states::loader;
use saltmarsh_model::RequisiteKind as Kind;
use saltmarsh_model::program::{Condition, Guards, Step, Supply};

use crate::run::RunContext;
use crate::sync::locked;
use crate::walk::is_trigger;

/// They have no state to compare, so they run whenever their guards let them, watched or not.
const ALWAYS_RUN: [&str; 4] = ["cmd.run", "cmd.script", "module.run", "docker_container.run"];
const NAMED: usize = 4;

/// Completes "as ...". `triggers` are the requisites that call for the step, with their names.
pub fn reason(
    context: &RunContext,
    step: usize,
    triggers: &[(Kind, &str)],
    is_owed: bool,
) -> Option<String> {
    let Step { task, flow, .. } = &context.steps[step];
    let always_runs = ALWAYS_RUN.contains(&task.function.as_str());
    let reacts = match task.supply {
        Supply::Delegated { reacts } => reacts,
        _ => loader(&task.function).reacts,
    };
    let heeds_watch =
        reacts && !always_runs && !locked(&context.outlook).unprompted.contains(&step);
    let verbs = |kind| match kind {
        Kind::Prereq => Some(["is going to change", "are going to change"]),
        Kind::OnFail | Kind::OnFailAny | Kind::OnFailAll => Some(["fails", "fail"]),
        Kind::Watch | Kind::WatchAny if !heeds_watch => None,
        _ => Some(["changes", "change"]),
    };
    let mut clauses: Vec<([&str; 2], Vec<&str>)> = Vec::new();
    let mut seen = HashSet::new();
    let named = triggers.iter().filter_map(|&(kind, name)| Some((verbs(kind)?, name)));
    for (verbs, name) in named.filter(|it| seen.insert(*it)) {
        match clauses.iter_mut().find(|(known, _)| *known == verbs) {
            Some((_, names)) => names.push(name),
            None => clauses.push((verbs, vec![name])),
        }
    }
    if !clauses.is_empty() {
        let clause = |(verbs, names): &([&str; 2], Vec<&str>)| {
            format!("{} {}", enumerate(names, "and"), verbs[usize::from(names.len() > 1)])
        };
        return Some(Vec::from_iter(clauses.iter().map(clause)).join(" and "));
    }
    // A caveat or a debt has said why already.
    let is_conditional = flow.conditions.iter().any(|condition| match *condition {
        Condition::Requisite(kind, _) => {
            is_trigger(kind) || matches!(kind, Kind::Prereq | Kind::Listen)
        }
        Condition::Turn(_) => false,
    });
    (always_runs && !is_conditional && !is_owed).then(|| of_guards(task.guards.as_deref()))
}

/// A service that is not running is started, whether or not what it watches has changed.
pub fn is_unprompted(actions: &[Action]) -> bool {
    let renews = |operation| {
        matches!(operation, Operation::Restart | Operation::Reload | Operation::ReloadOrRestart)
    };
    !actions.is_empty()
        && actions.iter().all(|it| matches!(it, Action::Service(it) if !renews(it.operation)))
}

/// "a, b and c", or "a, b, c, d and 2 more".
pub fn enumerate(names: &[&str], conjunction: &str) -> String {
    match names {
        [] | [_] => names.concat(),
        [first @ .., last] if first.len() <= NAMED => {
            format!("{} {conjunction} {last}", first.join(", "))
        }
        _ => format!("{} {conjunction} {} more", names[..NAMED].join(", "), names.len() - NAMED),
    }
}

fn of_guards(guards: Option<&Guards>) -> String {
    let Some(Guards { onlyif, unless, creates, .. }) = guards else { return UNGUARDED.into() };
    let creates = Vec::from_iter(creates.iter().map(String::as_str));
    let reasons = [
        (!creates.is_empty()).then(|| format!("{} does not exist", enumerate(&creates, "or"))),
        (!onlyif.is_empty()).then(|| "its onlyif holds".to_owned()),
        (!unless.is_empty()).then(|| "its unless does not hold".to_owned()),
    ];
    let reasons = Vec::from_iter(reasons.into_iter().flatten());
    if reasons.is_empty() { UNGUARDED.into() } else { reasons.join(" and ") }
}

const UNGUARDED: &str = "it has no guard";
