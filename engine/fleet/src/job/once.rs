//! `run_once`: one host runs the state, and the others follow its result.

use std::collections::HashMap;

use super::JobHost;
use crate::{Faults, Fleet};

pub fn elect(
    _: &Fleet,
    _: &mut [JobHost],
    _: &mut HashMap<String, Vec<usize>>,
) -> Result<(), Faults> {
    Ok(())
}
