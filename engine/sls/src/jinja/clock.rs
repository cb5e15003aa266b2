//! Bounds the time that a template computes for. Its step count does not, since one step may
//! search or copy a whole list.

use std::time::Instant;

use minijinja::{Error, State};

use super::errors::fail;
use crate::limits;

struct Deadline(Instant);

fn deadline<'a>(state: &'a mut State<'_, '_>) -> &'a mut Instant {
    &mut state.get_or_insert_extension_with(|| Deadline(Instant::now() + limits::TEMPLATE_TIME)).0
}

/// It checks the template's memory too.
pub fn check(state: &mut State<'_, '_>) -> Result<(), Error> {
    super::memory::check()?;
    if Instant::now() <= *deadline(state) {
        return Ok(());
    }
    let limit = limits::TEMPLATE_TIME.as_secs();
    Err(fail(format!("the template computed for longer than the limit of {limit} s")))
}

/// Waiting for a host is not computing.
pub fn pause<T>(state: &mut State<'_, '_>, wait: impl FnOnce() -> T) -> T {
    let (deadline, started) = (deadline(state), Instant::now());
    let result = wait();
    *deadline += started.elapsed();
    result
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_template_is_stopped_once_its_time_is_spent() {
        let mut environment = minijinja::Environment::new();
        environment
            .add_function("check", |state: &mut State<'_, '_>| check(state).map(|()| "in time"));
        environment.add_function("spend", |state: &mut State<'_, '_>| {
            *deadline(state) = Instant::now() - Duration::from_millis(1);
        });
        assert_eq!(environment.render_str("{{ check() }}", ()).unwrap(), "in time");
        let error = environment.render_str("{{ spend() }}{{ check() }}", ()).unwrap_err();
        assert!(error.to_string().contains("longer than the limit of 60 s"), "{error}");
    }
}
