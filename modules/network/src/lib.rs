//! How saltmarsh talks to servers, through a host's connection.
//!
//! This code runs in the controller, so the runner stays small. It still sees the network as the
//! host does.

mod action;
mod actor;
mod compat;
mod controller;
pub mod download;
mod error;
pub mod etcd;
pub mod host;
pub mod http;
pub mod kubernetes;
mod observer;
mod overlay;
pub mod tls;
pub mod x509;

pub use action::{Announcement, FileWrite, HostState, RemoteAction};
pub use actor::{HostWriter, RemoteActor, Reply, Server};
#[allow(deprecated)]
pub use compat::{Hands, Setback, Try, Vantage};
pub use controller::{Controller, ControllerWrite, blocking};
pub use error::{ServerError, ServerResult};
pub use observer::{ReadOnly, ReadWrite, RemoteObserver, Stream};
pub use overlay::ServerOverlay;

pub type Result<T> = std::result::Result<T, saltmarsh_model::Failure>;
