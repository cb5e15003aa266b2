//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::{Observer, Result, functions};
use saltmarsh_host_states::guard_command;
use saltmarsh_model::options::Guard;
use saltmarsh_model::program::Guards;
use saltmarsh_model::{Failure, FailureKind, Map};

pub enum Ruling {
    Run,
    /// The state is not to run, for this reason.
    Skip(String),
    /// An `unless` could not be started, in the folder that it `needs` if that is known.
    CannotStart {
        failure: Failure,
        needs: Option<PathBuf>,
    },
}

enum Answer {
    Yes,
    No,
    CannotStart(Failure, Option<PathBuf>),
}

/// Asks the controller about the guard at a place.
pub type Delegate<'a> = &'a dyn Fn(usize) -> Result<bool>;

pub fn rule(guards: &Guards, delegate: Delegate<'_>, host: &Observer<'_>) -> Result<Ruling> {
    let mut found = guards.creates.iter().map(|path| host.exists(Path::new(path)));
    let absent = found.find(|exists| *exists != Ok(true)).transpose()?;
    if !guards.creates.is_empty() && absent.is_none() {
        return Ok(Ruling::Skip(format!("{} exists", guards.creates.join(", "))));
    }
    match all_hold(&guards.onlyif, &guards.context, delegate, host)? {
        Answer::Yes => {}
        Answer::No => return Ok(Ruling::Skip("onlyif condition is false".into())),
        Answer::CannotStart(cause, _) => {
            return Ok(Ruling::Skip(format!("skipped, as its onlyif cannot be started: {cause}")));
        }
    }
    let delegate = |place| delegate(guards.onlyif.len() + place);
    Ok(match all_hold(&guards.unless, &guards.context, &delegate, host)? {
        Answer::Yes if !guards.unless.is_empty() => Ruling::Skip("unless condition is true".into()),
        Answer::Yes | Answer::No => Ruling::Run,
        Answer::CannotStart(cause, needs) => {
            let failure = Failure::missing(format!("its unless cannot be started: {cause}"));
            Ruling::CannotStart { failure, needs }
        }
    })
}

/// Whether a guard looks at the real host, where a dry run's planned effects are not to be seen.
pub fn is_blind_to_plan(guards: &Guards) -> bool {
    guards.onlyif.iter().chain(&guards.unless).any(|guard| !matches!(guard, Guard::Known(_)))
}

/// What the first `check_cmd` to fail had to say.
pub fn failed_check(guards: &Guards, host: &Observer<'_>) -> Result<Option<String>> {
    for line in &guards.check_cmd {
        let output = host.probe(&guard_command(&Map::new(), line, host)?)?;
        if !output.success() {
            let said = format!("check_cmd {}: {}", output.status, output.complaint());
            return Ok(Some(said.trim_end_matches([':', ' ']).to_owned()));
        }
    }
    Ok(None)
}

fn all_hold(
    guards: &[Guard],
    context: &Map,
    delegate: Delegate<'_>,
    host: &Observer<'_>,
) -> Result<Answer> {
    let mut answers = guards.iter().enumerate().map(|(place, guard)| match guard {
        Guard::Function { name, .. } if name.starts_with(Guard::DELEGATED) => {
            Ok(if delegate(place)? { Answer::Yes } else { Answer::No })
        }
        _ => ask(guard, context, host),
    });
    answers.find(|answer| !matches!(answer, Ok(Answer::Yes))).unwrap_or(Ok(Answer::Yes))
}

fn ask(guard: &Guard, context: &Map, host: &Observer<'_>) -> Result<Answer> {
    let mut folder = None;
    let holds = match guard {
        Guard::Known(holds) => Ok(*holds),
        Guard::Function { name, arguments, keywords, get_return } => {
            let value = functions::call(name, arguments, keywords, host)?;
            Ok(Guard::holds_for(name, &value, get_return.as_deref()))
        }
        Guard::Shell(line) => guard_command(context, line, host).and_then(|command| {
            folder.clone_from(&command.cwd);
            Ok(host.probe(&command)?.success())
        }),
    };
    match holds {
        Ok(holds) => Ok(if holds { Answer::Yes } else { Answer::No }),
        Err(failure) if failure.kind == FailureKind::Missing => {
            Ok(Answer::CannotStart(failure, folder))
        }
        Err(failure) => Err(failure),
    }
}
