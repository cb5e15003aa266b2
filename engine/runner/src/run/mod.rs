//! One program in progress. Each file uses only those that are named after it here:
//! `program`, `visit`, `retry`, `aggregate`, `attempt`, `forecast`, `context`, and the rest.

mod aggregate;
mod attempt;
mod blobs;
mod call;
mod context;
mod debts;
pub mod failed;
mod forecast;
mod guards;
mod memory;
mod outlook;
mod program;
mod record;
mod retry;
mod turns;
mod unfulfilled;
pub mod visit;

pub use attempt::StateAttempt;
pub use context::RunContext;
pub use program::Run;
