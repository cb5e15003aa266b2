//! What every transport provides.

use futures_util::future::BoxFuture;
use saltmarsh_model::wire::Greeting;
use tokio::io::{AsyncBufRead, AsyncWrite};

use super::stderr::LastWords;
use crate::HostProblem;
use crate::inventory::Host;

/// A way to reach hosts.
pub trait Transport: Send + Sync {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>>;

    /// By a login of its own, even if the transport has a connection that it could use again.
    fn connect_anew<'a>(
        &'a self,
        host: &'a Host,
    ) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        self.connect(host)
    }
}

/// A runner that has greeted us.
pub struct Connection {
    pub greeting: Greeting,
    pub input: Box<dyn AsyncBufRead + Send + Unpin>,
    pub output: Box<dyn AsyncWrite + Send + Unpin>,
    pub last_words: LastWords,
    /// Awaited once `output` is closed. Dropping it ends the connection too.
    pub closing: BoxFuture<'static, ()>,
}
