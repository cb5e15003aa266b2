//! Starts a host's runner, and hands over the stream to it.

mod bootstrap;
mod explain;
mod local;
mod ssh;
mod sudo;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use saltmarsh_model::wire::Greeting;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::task::JoinHandle;

use crate::inventory::Host;
use crate::{HostProblem, locked};

/// A way to reach hosts.
pub trait Transport: Send + Sync {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>>;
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

/// A static runner for one kind of machine.
pub struct RunnerImage {
    /// As `uname -m` prints it.
    pub machine: &'static str,
    pub gzip: &'static [u8],
}

/// The system's `ssh`, or a plain child process for this machine.
pub struct System {
    pub ssh_config: Option<PathBuf>,
    pub sudo: bool,
    /// For hosts that have none of their own. It may be a secret.
    pub sudo_password: Option<String>,
    pub vault: Arc<saltmarsh_secrets::Vault>,
    pub connect_timeout: Duration,
    /// Where this machine's lock and journal go.
    pub state_folder: PathBuf,
    pub runners: &'static [RunnerImage],
    /// Tells this build's runners from all others.
    pub runner_hash: &'static str,
}

impl Transport for System {
    fn connect<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Connection, HostProblem>> {
        if host.access.local {
            Box::pin(local::connect(self, host))
        } else {
            Box::pin(ssh::connect(self, &host.access))
        }
    }
}

/// The end of what was written to standard error, to explain a failure.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    const KEPT: usize = 4096;

    fn push(&self, bytes: &[u8]) {
        let mut kept = locked(&self.0);
        kept.extend_from_slice(bytes);
        let excess = kept.len().saturating_sub(Self::KEPT);
        kept.drain(..excess);
    }

    fn follow(&self, mut stream: impl AsyncRead + Send + Unpin + 'static) -> JoinHandle<()> {
        let words = self.clone();
        tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                words.push(&buffer[..count]);
            }
        })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&locked(&self.0)).trim().to_owned()
    }

    pub fn last_line(&self) -> Option<String> {
        self.text().lines().last().map(|line| line.trim().to_owned())
    }
}

/// Gives a follower a moment to read what a process said as it died.
async fn settle(follower: JoinHandle<()>) {
    let _ = tokio::time::timeout(Duration::from_millis(500), follower).await;
}
