//! Answers that many states share, kept until something may have changed them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Result;

/// Others change a host too, so a state that has waited or is retried looks again.
const LIFETIME: Duration = Duration::from_millis(900);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Cache<T>(Mutex<Slot<T>>);

struct Slot<T> {
    /// Counts the clearings, so that an answer begun before one is not kept after it.
    generation: u64,
    value: Option<(Instant, Arc<T>)>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::new(Slot { generation: 0, value: None }))
    }
}

impl<T> Cache<T> {
    /// `load` runs without the lock: it may block, and its thread may be given up.
    pub fn get(&self, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let generation = match &*lock(&self.0) {
            Slot { value: Some((since, value)), .. } if since.elapsed() < LIFETIME => {
                return Ok(Arc::clone(value));
            }
            slot => slot.generation,
        };
        let value = Arc::new(load()?);
        let mut slot = lock(&self.0);
        if slot.generation == generation {
            slot.value = Some((Instant::now(), Arc::clone(&value)));
        }
        Ok(value)
    }

    pub fn clear(&self) {
        let mut slot = lock(&self.0);
        *slot = Slot { generation: slot.generation + 1, value: None };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_overtaken_by_a_change_is_not_kept() {
        let cache = Cache::default();
        let overtaken = || {
            cache.clear();
            Ok("stale")
        };
        assert_eq!(*cache.get(overtaken).unwrap(), "stale");
        assert_eq!(*cache.get(|| Ok("fresh")).unwrap(), "fresh");
    }
}
