//! What the admin is told of a host that was not proven.

use saltmarsh_model::Diagnostic;
use saltmarsh_model::duration::describe;
use saltmarsh_model::wire::lockout::TookBack;

use super::logins::Logins;
use crate::{HostProblem, locked};

const LEFT_SHOWN: usize = 10;

fn refusal(logins: &Logins) -> String {
    let reason = locked(&logins.refusal).as_ref().map(|it| format!(" ({it})"));
    format!("within {}{}", describe(logins.timeout), reason.unwrap_or_default())
}

fn left(note: &TookBack) -> Vec<String> {
    let shown = note.left.iter().take(LEFT_SHOWN).map(|it| format!("not undone: {it}"));
    let more = note.left.len().checked_sub(LEFT_SHOWN).filter(|more| *more > 0);
    let unfinished =
        format!("the undo may not be complete: see `saltmarsh undo {} --test`", note.run);
    let rest = more.map(|more| format!("and {more} more")).into_iter();
    shown.chain(rest).chain((!note.is_finished).then_some(unfinished)).collect()
}

pub fn undone(logins: &Logins, note: &TookBack, takes_logins: bool) -> HostProblem {
    let now = match takes_logins {
        true => "it takes logins again: mend the states, and run again",
        false => "it still takes no login: use its console",
    };
    let cause = format!("{}, so the host took this run back", refusal(logins));
    HostProblem::lockout(&cause, [vec![now.to_owned()], left(note)].concat().join("\n"))
}

/// Under `warn`, or where nothing more has been heard of the host.
pub fn not_undone(logins: &Logins) -> HostProblem {
    let remedy = match logins.run {
        Some(_) => {
            "if it is alive, it takes this run back by itself; try later, or use its console"
        }
        None => "nothing was undone: use its console",
    };
    HostProblem::lockout(&refusal(logins), remedy.into())
}

pub fn kept(lost: HostProblem) -> HostProblem {
    HostProblem {
        remedy: "it takes new logins, and keeps what was changed; run again".into(),
        ..lost
    }
}

pub fn earlier_lockout(note: &TookBack) -> Diagnostic {
    let TookBack { run, who, .. } = note;
    let message =
        format!("the host took back the run {run} of {who}, as no new login was proven after it");
    left(note).into_iter().fold(Diagnostic::warning(message), Diagnostic::note)
}
