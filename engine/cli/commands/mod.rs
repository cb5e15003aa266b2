//! One module for each command.

mod adhoc;
mod apply;
mod check;
mod compile;
mod disconnect;
mod doc;
mod fetch;
mod init;
mod lock;
mod locks;
mod lowstate;
mod plan;
mod runs;
mod secret;
mod session;
mod show;
mod undo;
mod verify;

use clap::CommandFactory;
use saltmarsh_fleet::Faults;
use saltmarsh_fleet::event::Stop;
use saltmarsh_fleet::plan::Movement;
use saltmarsh_model::Diagnostic;
use tokio::sync::mpsc;

use crate::arguments::{Cli, Command, OnFailure, Runs, Settings, Show};
use crate::exit::Exit;
use crate::output::{Output, Style, summary};
use crate::project::{Project, Purpose};
use crate::signals;

/// Why a command ended before it could change anything.
pub enum CommandError {
    Faults(Faults),
    Stale(Vec<Movement>),
    Interrupted,
}

impl<T: Into<Faults>> From<T> for CommandError {
    fn from(faults: T) -> Self {
        Self::Faults(faults.into())
    }
}

pub struct Context<'a> {
    pub project: &'a Project,
    pub output: &'a Output,
    pub stops: mpsc::Receiver<Stop>,
    /// What commands print as they run, with their hosts and steps.
    pub printed: mpsc::Receiver<(usize, usize, String)>,
}

impl Context<'_> {
    /// Does work that changes nothing, so that the first Ctrl-C can simply abandon it.
    pub async fn abandonable<T>(
        &mut self,
        work: impl Future<Output = Result<T, Faults>>,
    ) -> Result<T, CommandError> {
        tokio::select! {
            result = work => Ok(result?),
            Some(_) = self.stops.recv() => Err(CommandError::Interrupted),
        }
    }
}

pub async fn run(cli: Cli, output: &Output) -> Exit {
    dispatch(cli, output).await.unwrap_or_else(|error| explain(error, output, None))
}

async fn dispatch(
    Cli { command, settings, .. }: Cli,
    output: &Output,
) -> Result<Exit, CommandError> {
    match command {
        Command::Apply { plan: Some(file), states, verify, .. } => {
            plan::apply_saved(&file, &states, verify, settings, output).await
        }
        Command::Apply { states, confirm: true, verify, .. } => {
            in_project(settings, Purpose::Apply, output, async |context| {
                let exit = plan::confirm(context, &states).await?;
                verify::if_asked(verify, exit, context, &states).await
            })
            .await
        }
        Command::Apply { states, test, verify, .. } => {
            let purpose = if test { Purpose::DryRun } else { Purpose::Apply };
            in_project(settings, purpose, output, async |context| {
                let exit = apply::run(context, &states, test).await?;
                verify::if_asked(verify, exit, context, &states).await
            })
            .await
        }
        Command::Plan { states, output: file } => {
            // A saved plan is compiled as its apply will be.
            let purpose = if file.is_some() { Purpose::Apply } else { Purpose::DryRun };
            in_project(settings, purpose, output, async |context| {
                plan::make(context, &states, file.as_deref()).await
            })
            .await
        }
        Command::Undo(_) if settings.on_failure == Some(OnFailure::Undo) => {
            let fault = Diagnostic::error("`undo` does not take `--on-failure undo`");
            Err(fault.help("an undo that fails is finished by repeating it").into())
        }
        Command::Undo(what) => {
            let purpose = if what.test { Purpose::DryRun } else { Purpose::Apply };
            in_project(settings, purpose, output, async |context| undo::run(context, &what).await)
                .await
        }
        Command::Runs(Runs::List { hosts: true }) => {
            in_project(settings, Purpose::Show, output, async |context| undo::list(context).await)
                .await
        }
        Command::Show(Show::Plan { file }) => plan::show(&file, &settings, output),
        Command::Show(Show::Fleet(what)) => {
            in_project(settings, Purpose::Show, output, async |context| {
                show::run(context, what).await
            })
            .await
        }
        Command::Check { names } => {
            in_project(settings, Purpose::Check, output, async |context| {
                check::run(context, names).await
            })
            .await
        }
        Command::Run(what) => {
            in_project(settings, Purpose::Show, output, async |context| {
                adhoc::run(context, what).await
            })
            .await
        }
        Command::Disconnect => disconnect::run(settings, output).await,
        Command::Fetch(what) => {
            in_project(settings, Purpose::Show, output, async |context| {
                fetch::run(context, what).await
            })
            .await
        }
        Command::Init { folder, from_salt: None } => init::run(&folder, output),
        Command::Init { folder, from_salt: Some(salt) } => init::from_salt(&salt, &folder, output),
        Command::Lock => lock::run(settings, output),
        Command::Doc { topic } => doc::run(topic.as_deref(), &settings, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "saltmarsh", &mut script);
            output.result(output.text().block(0, Style::Plain, &String::from_utf8_lossy(&script)));
            Ok(Exit::Done)
        }
        Command::Manual { folder } => {
            let written = clap_mangen::generate_to(Cli::command(), &folder);
            written.map_err(|error| {
                Diagnostic::error(format!("cannot write to {}: {error}", folder.display()))
            })?;
            Ok(Exit::Done)
        }
        Command::Runs(what) => runs::run(what, &settings, output),
        Command::Secret(what) => secret::run(what, settings, output),
    }
}

/// Runs `command` with the project's fleet, and then ends its connections.
async fn in_project(
    settings: Settings,
    purpose: Purpose,
    output: &Output,
    command: impl AsyncFnOnce(&mut Context<'_>) -> Result<Exit, CommandError>,
) -> Result<Exit, CommandError> {
    let project = Project::open(settings, purpose, output.secrets())?;
    let stops = signals::listen()
        .map_err(|error| Diagnostic::error(format!("cannot handle signals: {error}")))?;
    let printed = project.fleet.watch_output(project.settings.follow);
    let result = command(&mut Context { project: &project, output, stops, printed }).await;
    project.fleet.close().await;
    Ok(result.unwrap_or_else(|error| explain(error, output, Some(&project))))
}

/// The program is about to end, and freeing a large fleet's states takes seconds.
fn leave_to_exit<T>(data: T) {
    std::mem::forget(data);
}

fn explain(error: CommandError, output: &Output, project: Option<&Project>) -> Exit {
    match error {
        CommandError::Interrupted => {
            output.error("interrupted; nothing was changed");
            Exit::Interrupted
        }
        CommandError::Stale(moved) => {
            output.error("the plan is stale; nothing was changed");
            output.message(&summary::movements(output, &moved));
            Exit::Stale
        }
        CommandError::Faults(faults) => {
            output.faults(&faults, project.map(|project| &project.fleet.tree));
            Exit::BadInput
        }
    }
}
