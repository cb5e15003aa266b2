//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::Path;

use saltmarsh_host_modules::{Observer, Result, functions};
use saltmarsh_host_states::guard_command;
use saltmarsh_model::options::Guard;
use saltmarsh_model::program::Guards;
use saltmarsh_model::{FailureKind, Map};

/// Why the state is not to run, if a guard says so.
pub fn objection(guards: &Guards, host: &Observer<'_>) -> Result<Option<String>> {
    let exists = |path: &String| host.exists(Path::new(path));
    if !guards.creates.is_empty() && all(&guards.creates, exists)? {
        return Ok(Some(format!("{} exists", guards.creates.join(", "))));
    }
    // As in Salt, a guard that cannot start for want of its folder keeps the state from running.
    if !all(&guards.onlyif, |guard| Ok(holds(guard, &guards.context, host)?.unwrap_or(false)))? {
        return Ok(Some("onlyif condition is false".into()));
    }
    let unless = |guard: &Guard| Ok(holds(guard, &guards.context, host)?.unwrap_or(true));
    let satisfied = !guards.unless.is_empty() && all(&guards.unless, unless)?;
    Ok(satisfied.then(|| "unless condition is true".into()))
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

fn all<T>(items: &[T], test: impl Fn(&T) -> Result<bool>) -> Result<bool> {
    items.iter().map(test).find(|passed| !matches!(passed, Ok(true))).unwrap_or(Ok(true))
}

fn holds(guard: &Guard, context: &Map, host: &Observer<'_>) -> Result<Option<bool>> {
    match guard {
        Guard::Known(holds) => Ok(Some(*holds)),
        Guard::Function { name, arguments, keywords, get_return } => {
            let value = functions::call(name, arguments, keywords, host)?;
            Ok(Some(Guard::holds_for(name, &value, get_return.as_deref())))
        }
        Guard::Shell(line) => {
            match guard_command(context, line, host).and_then(|command| host.probe(&command)) {
                Ok(output) => Ok(Some(output.success())),
                Err(failure) if failure.kind == FailureKind::Missing => Ok(None),
                Err(failure) => Err(failure),
            }
        }
    }
}
