//! How saltmarsh talks to servers, through a host's connection.
//!
//! This code runs in the controller, so the runner stays small. It still sees the network as the
//! host does.

pub mod download;
pub mod etcd;
pub mod host;
pub mod http;
pub mod kubernetes;
mod setback;
pub mod tls;
mod vantage;
pub mod x509;

pub use setback::{Setback, Try};
pub use vantage::{Hands, Stream, Vantage};

pub type Result<T> = std::result::Result<T, saltmarsh_model::Failure>;
