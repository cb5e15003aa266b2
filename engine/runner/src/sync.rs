use std::sync::{Mutex, MutexGuard, PoisonError};

/// What these locks guard is whole at every step, so poison means nothing.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
