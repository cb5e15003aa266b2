//! `apply` and `apply --test`, without a plan.

use saltmarsh_fleet::Intent;

use super::session::Session;
use super::{CommandError, Context};
use crate::arguments::States;
use crate::exit::Exit;

pub async fn run(
    context: &mut Context<'_>,
    states: &States,
    test: bool,
) -> Result<Exit, CommandError> {
    // The states are then compiled for the hosts as the other run has left them.
    if !test && context.project.settings.wait_lock.is_some() {
        let targets = context.abandonable(context.project.targets()).await?;
        super::locks::wait(context, &targets).await?;
    }
    let session = Session::compile(context, states).await?;
    let report = session.run(context, if test { Intent::DryRun } else { Intent::Apply }).await;
    session.present(context, &report);
    let exit = Exit::of(&report);
    if !test {
        super::undo::after_failure(context, &session, &report).await;
    }
    super::leave_to_exit((session, report));
    Ok(exit)
}
