//! Salt's execution functions that need the host, for templates and guards.

use saltmarsh_model::{Failure, Map, Value};

use crate::{Observer, Result};

pub fn exists(_function: &str) -> bool {
    false
}

pub fn call(
    function: &str,
    _arguments: &[Value],
    _keywords: &Map,
    _host: &Observer<'_>,
) -> Result<Value> {
    Err(Failure::new(format!("there is no function `{function}`")))
}
