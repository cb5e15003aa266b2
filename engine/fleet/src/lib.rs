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
pub mod master;
pub mod plan;
mod problem;
mod python;
pub mod record;
pub mod registry;
pub mod report;
mod run;
pub mod schedule;
mod stopwatch;
pub mod stored;
mod tasks;
pub mod transport;
mod workers;

pub use hosts::{Call, Compatibility, Fleet, Gathered, Settings};
#[doc(hidden)]
pub use job::undo;
pub use job::{Filter, Job, Request, is_unchecked, review};
#[doc(hidden)]
pub use job::{Orphans, Treatment};
pub use problem::{Faults, HostProblem, ProblemKind, list_hosts};
pub use run::{Intent, RunOptions};
use tasks::{joined, locked};
