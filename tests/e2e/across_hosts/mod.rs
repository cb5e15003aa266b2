//! `run_once`, `delegate_to` and `host://`.

mod delegates;
mod once;
mod sources;
