//! One module for each command.

mod apply;
mod check;
mod show;

use saltmarsh_fleet::Faults;
use saltmarsh_fleet::event::Stop;
use saltmarsh_model::Diagnostic;
use saltmarsh_model::program::Mode;
use tokio::sync::mpsc;

use crate::arguments::{Cli, Command};
use crate::exit::Exit;
use crate::output::Output;
use crate::project::{Project, Purpose};
use crate::signals;

/// Why a command ended before it could change anything.
pub enum Halt {
    Faults(Faults),
    Interrupted,
}

impl<T: Into<Faults>> From<T> for Halt {
    fn from(faults: T) -> Self {
        Self::Faults(faults.into())
    }
}

pub struct Context<'a> {
    pub project: &'a Project,
    pub output: &'a Output,
    pub stops: mpsc::Receiver<Stop>,
}

impl Context<'_> {
    /// Does work that changes nothing, so that the first Ctrl-C can simply abandon it.
    pub async fn abandonable<T>(
        &mut self,
        work: impl Future<Output = Result<T, Faults>>,
    ) -> Result<T, Halt> {
        tokio::select! {
            result = work => Ok(result?),
            Some(_) = self.stops.recv() => Err(Halt::Interrupted),
        }
    }
}

pub async fn run(cli: Cli, output: &Output) -> Exit {
    let purpose = match cli.command {
        Command::Apply { test: false, .. } => Purpose::Apply,
        Command::Apply { .. } | Command::Plan(_) => Purpose::DryRun,
        Command::Show(_) => Purpose::Show,
        Command::Check { .. } => Purpose::Check,
    };
    let project = match Project::open(cli.settings, purpose) {
        Ok(project) => project,
        Err(faults) => {
            output.faults(&faults, None);
            return Exit::BadInput;
        }
    };
    let result = dispatch(cli.command, &project, output).await;
    project.fleet.close().await;
    match result {
        Ok(exit) => exit,
        Err(Halt::Interrupted) => {
            output.error("interrupted; nothing was changed");
            Exit::Interrupted
        }
        Err(Halt::Faults(faults)) => {
            output.faults(&faults, Some(&project.fleet.tree));
            Exit::BadInput
        }
    }
}

async fn dispatch(command: Command, project: &Project, output: &Output) -> Result<Exit, Halt> {
    let stops = signals::listen()
        .map_err(|error| Diagnostic::error(format!("cannot handle signals: {error}")))?;
    let context = &mut Context { project, output, stops };
    match command {
        Command::Apply { states, test } => {
            let mode = if test { Mode::DryRun } else { Mode::Apply };
            Ok(Exit::of(&apply::run(context, states.selection(), mode).await?))
        }
        Command::Plan(states) => {
            let report = apply::run(context, states.selection(), Mode::DryRun).await?;
            Ok(match Exit::of(&report) {
                Exit::Done if report.any(|status| status.result().is_none()) => Exit::Changes,
                exit => exit,
            })
        }
        Command::Show(what) => show::run(context, what).await,
        Command::Check { names } => check::run(context, names).await,
    }
}
