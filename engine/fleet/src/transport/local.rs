//! This machine: the same runner, as a child process.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use saltmarsh_model::Digest;
use saltmarsh_runner::RUNNER_ARGUMENT;
use tokio::io::BufReader;
use tokio::process::Command;

use super::bootstrap::{self, BootstrapError};
use super::connection::Connection;
use super::explain;
use super::stderr::{LastWords, finish_reading};
use super::sudo::Sudo;
use super::system::System;
use crate::HostProblem;
use crate::inventory::Host;

/// Long enough for a runner to end its commands.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn connect(system: &System, host: &Host) -> Result<Connection, HostProblem> {
    // An inventory may have several hosts that are this machine, each with a lock of its own.
    let own_folder = || system.state_folder.join("hosts").join(Digest::of(&host.id).to_string());
    let folder = host.access.runner_folder.as_ref().map_or_else(own_folder, Into::into);
    start(host, Sudo::of(system, &host.access)?, &folder).await
}

/// A runner for the controller's own use. It runs no states, and so keeps nothing.
pub async fn connect_controller() -> Result<Connection, HostProblem> {
    let folder = tempfile::tempdir().map_err(failed)?;
    let host = Host { id: "controller".into(), ..Host::default() };
    start(&host, Sudo::default(), folder.path()).await
}

fn failed(error: std::io::Error) -> HostProblem {
    HostProblem::of_shortage(&error).unwrap_or_else(|| explain::runner_failure(&error.to_string()))
}

async fn start(host: &Host, sudo: Sudo, folder: &Path) -> Result<Connection, HostProblem> {
    let mut words: Vec<OsString> = sudo.words.iter().map(Into::into).collect();
    words.push(std::env::current_exe().map_err(failed)?.into());
    words.extend([RUNNER_ARGUMENT.into(), folder.into()]);

    tracing::debug!("{}: starting {}", host.id, explain::shell_line(&words));
    // In a process group of its own, Ctrl-C reaches it only as a message from us.
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    let (Some(mut output), Some(input), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(explain::runner_failure("it has no pipes"));
    };
    let mut input = BufReader::new(input);
    let last_words = LastWords::default();
    let follower = last_words.follow(errors);

    match bootstrap::greet(&host.id, &mut input, &mut output, &[], &sudo, &last_words).await {
        Ok(greeting) => {
            let closing =
                Box::pin(
                    async move { drop(tokio::time::timeout(EXIT_TIMEOUT, child.wait()).await) },
                );
            Ok(Connection {
                greeting,
                input: Box::new(input),
                output: Box::new(output),
                last_words,
                closing,
            })
        }
        Err(BootstrapError::Problem(problem)) => Err(problem),
        Err(BootstrapError::Ended) => {
            finish_reading(follower).await;
            let said = last_words.text();
            Err(explain::login_failure(&said, &host.access)
                .unwrap_or_else(|| explain::runner_failure(&said)))
        }
    }
}
