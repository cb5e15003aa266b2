//! `etcd.*`

pub mod absent;
pub mod backed_up;
mod cluster;
mod connection;
pub mod defragmented;
mod fitness;
pub mod healthy;
pub mod key_absent;
pub mod key_present;
mod leftovers;
pub mod prepared;
mod program;
mod promotion;
pub mod registered;
pub mod restored;
pub mod resumed;
pub mod running;
pub mod snapshot;
pub mod undo_keys;
mod unit;
mod versions;

pub use connection::Connection;
