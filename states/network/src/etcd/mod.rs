//! `etcd.*`

pub mod absent;
mod cluster;
mod connection;
pub mod healthy;
pub mod key_absent;
pub mod key_present;
pub mod prepared;
mod promotion;
pub mod registered;
pub mod restored;
pub mod resumed;
pub mod running;
pub mod snapshot;
mod unit;

pub use connection::Connection;
