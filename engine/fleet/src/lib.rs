//! Inventory, fleet graph, scheduling and SSH for saltmarsh.
//!
//! A [`Fleet`] reaches hosts, a [`Job`] is their compiled states as one graph, and running it
//! gives [`event::Event`]s.

pub mod atomic;
pub mod event;
pub mod functions;
pub mod graph;
mod hosts;
pub mod inventory;
mod job;
mod link;
pub mod plan;
mod problem;
pub mod record;
pub mod report;
mod run;
pub mod schedule;
pub mod stored;
pub mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use hosts::{Call, Fleet, Gathered, Settings};
pub use job::{Job, Request};
pub use problem::{Faults, HostProblem, ProblemKind, list_hosts};
pub use run::{Intent, RunOptions};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work, such as rendering, off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

/// A task's panic is its caller's. A task is cancelled only as the runtime shuts down.
async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}
