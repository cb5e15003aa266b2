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

pub fn check(state: &mut State<'_, '_>) -> Result<(), Error> {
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
