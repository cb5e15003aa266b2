//! The `kubernetes` states, against a real API server and real controllers.

mod cluster;
mod drains;
mod formula;
mod nodes;
