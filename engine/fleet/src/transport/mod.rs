//! Starts a host's runner, and hands over the stream to it.

mod bootstrap;
mod connection;
mod explain;
mod frames;
mod kept;
mod local;
mod session;
mod sharing;
mod ssh;
mod stderr;
mod sudo;
mod system;

pub use connection::{Connection, Transport};
pub(crate) use frames::read_body;
use futures_util::future::BoxFuture;
pub use kept::close_kept;
pub(crate) use local::connect_controller;
pub use sharing::Sharing;
pub use stderr::LastWords;
pub use system::{RunnerImage, System};

use crate::HostProblem;
use crate::inventory::Host;

impl Transport for System {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        if host.access.local {
            Box::pin(local::connect(self, host))
        } else {
            Box::pin(ssh::connect(self, host))
        }
    }
}
