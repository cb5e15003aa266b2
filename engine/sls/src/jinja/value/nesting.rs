//! Keeps containers finite: none holds itself, and none nests or spreads beyond the limits.
//!
//! Comparing, printing and dropping all recurse, so this is checked as values are put together.

use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::Error;

use super::{Dict, List, Namespace, Value, check_count, check_size, is_sequence, items};
use crate::jinja::errors::fail;
use crate::limits;

/// The deepest that a container has ever been within another.
#[derive(Debug, Default)]
pub struct Level(AtomicUsize);

impl Level {
    /// Checks that `value` may go into the container at this level.
    pub fn admit(&self, value: &Value) -> Result<(), Error> {
        self.walk(value, self.0.load(Ordering::Relaxed) + 1, &mut Budget::default())
    }

    /// The same for all that a new container starts with.
    pub fn admit_all<'a>(&self, mut values: impl Iterator<Item = &'a Value>) -> Result<(), Error> {
        let mut budget = Budget::default();
        values.try_for_each(|value| self.walk(value, 1, &mut budget))
    }

    fn walk(&self, value: &Value, depth: usize, budget: &mut Budget) -> Result<(), Error> {
        budget.spend(value, depth)?;
        let (level, children) = if let Some(dict) = Dict::of(value) {
            (Some(&dict.level), dict.converted_values())
        } else if let Some(list) = List::of(value) {
            (Some(&list.level), list.items())
        } else if value.is_tuple() {
            (None, value.try_iter()?.collect())
        } else {
            return Ok(());
        };
        if let Some(level) = level {
            if std::ptr::eq(level, self) {
                return Err(fail("a list or mapping cannot be put inside itself"));
            }
            level.0.fetch_max(depth, Ordering::Relaxed);
        }
        children.iter().try_for_each(|child| self.walk(child, depth + 1, budget))
    }
}

/// Whether `value` keeps to the limits even with the namespaces in it, which are not admitted.
pub(super) fn is_within_limits(value: &Value) -> bool {
    measure(value, 0, &mut Budget::default()).is_ok()
}

fn measure(value: &Value, depth: usize, budget: &mut Budget) -> Result<(), Error> {
    budget.spend(value, depth)?;
    let children = if let Some(dict) = Dict::of(value) {
        dict.converted_values()
    } else if let Some(Namespace { fields }) = Namespace::of(value) {
        items(fields)?.iter().map(|name| fields.get_item(name)).collect::<Result<_, _>>()?
    } else if is_sequence(value) {
        items(value)?
    } else {
        return Ok(());
    };
    children.iter().try_for_each(|child| measure(child, depth + 1, budget))
}

/// Bounds one walk over a value, which may reach a shared part many times.
#[derive(Default)]
pub struct Budget {
    values: usize,
    bytes: usize,
}

impl Budget {
    pub fn spend(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        if depth > limits::NESTING {
            return Err(fail(format!(
                "this nests deeper than the limit of {} levels",
                limits::NESTING
            )));
        }
        self.values += 1;
        self.bytes += value.as_bytes().map_or(0, <[u8]>::len);
        check_count(self.values).and_then(|()| check_size(self.bytes))
    }
}
