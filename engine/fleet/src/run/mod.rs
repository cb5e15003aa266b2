//! Runs a job: hands each host its program, opens gates as the hosts report, and emits the events.
//!
//! `state` holds what a run knows, and `event_loop` drives it. The files between them each add the
//! methods for one concern.

mod debts;
pub(crate) mod dial;
mod elsewhere;
mod event_loop;
mod gates;
mod link_events;
mod lockout;
mod options;
mod outcomes;
mod python;
mod reboots;
mod remote;
mod requests;
mod source;
mod start;
mod state;
mod stops;
pub(crate) mod supply;
mod visit;
mod waiting;

pub use options::{Intent, RunOptions};
