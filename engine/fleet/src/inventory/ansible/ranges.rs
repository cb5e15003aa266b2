//! Bounds what the hosts of ranges take in memory, as one short line can make 100,000 of them.

use saltmarsh_model::{Diagnostic, Location, Value};

use super::Variables;

const MAX_BYTES: usize = 256 << 20;
/// What a name counts for besides its text: loading keeps it in several tables.
const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct RangeBudget(usize);

impl RangeBudget {
    /// Call it before the copies are made.
    pub fn charge(&mut self, bytes: usize) -> Result<(), String> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 <= MAX_BYTES {
            return Ok(());
        }
        Err(format!(
            "the hosts that ranges make, with their groups and variables, take more than the limit of {} MiB",
            MAX_BYTES >> 20
        ))
    }

    pub fn charge_at(&mut self, bytes: usize, at: &Location) -> Result<(), Vec<Diagnostic>> {
        self.charge(bytes).map_err(|message| vec![Diagnostic::error(message).at(at.clone())])
    }
}

pub(super) fn name_bytes(name: &str) -> usize {
    ENTRY_BYTES + name.len()
}

/// Of a copy for one more host, which shares the mappings.
pub(super) fn variable_bytes(variables: &Variables) -> usize {
    let copied = |value: &Value| value.measure(MAX_BYTES, &|_| false);
    variables.iter().map(|(name, (value, _))| ENTRY_BYTES + copied(name) + copied(value)).sum()
}

/// Of a value that templates have made for one host.
pub(super) fn expanded_bytes(value: &Value, written: &Value) -> usize {
    let is_as_written = match (value, written) {
        (Value::Map(value), Value::Map(written)) => value.address() == written.address(),
        _ => value == written,
    };
    // The expansion keeps a copy too.
    if is_as_written { 0 } else { 2 * value.footprint(MAX_BYTES) }
}
