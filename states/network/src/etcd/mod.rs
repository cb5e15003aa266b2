//! `etcd.*`

pub mod absent;
mod cluster;
mod connection;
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
mod unit;
mod versions;

pub use connection::Connection;
