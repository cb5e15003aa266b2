//! New logins to a host that a run has changed, beside the run's own connection.

use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::wire::lockout::{Found, Login, Order};
use saltmarsh_model::wire::{HostCall, HostReply, ToRunner};
use tokio::sync::SemaphorePermit;

use super::Fleet;
use crate::link::{Link, wrong_answer};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const EXTEND_INTERVAL: Duration = Duration::from_millis(500);

/// Ends the connection also when its task is aborted.
struct Visitor(Arc<Link>);

impl Drop for Visitor {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

impl Fleet {
    /// The host's time does not run while others keep the controller busy.
    pub(crate) async fn turn_to_log_in(&self, host: usize) -> Option<SemaphorePermit<'_>> {
        let mut turn = std::pin::pin!(self.connecting.acquire());
        loop {
            if let Ok(permit) = tokio::time::timeout(EXTEND_INTERVAL, &mut turn).await {
                return permit.ok();
            }
            self.link(host).inspect(|link| link.send(&ToRunner::Lockout(Order::Extend)));
        }
    }

    /// Goes the whole way that a new run would: its own ssh master, sudo, and a runner.
    pub(crate) async fn log_in(&self, host: usize, login: Option<Login>) -> Result<Found, String> {
        let Some(transport) = &self.settings.transport else { return Ok(Found::Kept) };
        let connection = transport.connect_anew(self.host(host)).await.map_err(|it| it.cause)?;
        let visitor = Visitor(Link::open(&self.host(host).id, connection, &self.budget));
        let found = match login {
            None => Ok(Found::Kept),
            Some(login) => match visitor.0.ask(HostCall::Login(login), ANSWER_TIMEOUT).await {
                Ok(HostReply::Login(found)) => Ok(found),
                other => Err(other.err().unwrap_or_else(wrong_answer).message),
            },
        };
        visitor.0.close().await;
        found
    }
}
