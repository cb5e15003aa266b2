//! One program in progress. Each file uses only those that are named after it here:
//! `program`, `retry`, `attempt`, `forecast`, `context`, and the rest.

mod attempt;
mod blobs;
mod call;
mod context;
mod debts;
mod forecast;
mod guards;
mod outlook;
mod program;
mod record;
mod retry;
mod turns;
mod unfulfilled;

pub use attempt::StateAttempt;
pub use context::RunContext;
pub use program::Run;
