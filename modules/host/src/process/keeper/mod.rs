//! The runner's side of the keeper, and the messages between the two.

mod watch;

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};

use super::{Command, Output};
use crate::{Attempt, Result};

pub const KEEPER_ARGUMENT: &str = "--saltmarsh-keeper";
const CANCEL_POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Order {
    command: Command,
    timeout: Duration,
}

/// Any program that runs commands calls this first in `main`.
pub fn become_keeper_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == KEEPER_ARGUMENT) {
        std::process::exit(i32::from(watch::serve().is_err()));
    }
}

pub(super) fn run(command: &Command, attempt: &Attempt) -> Result<Output> {
    let program = command.program.display();
    let answer = exchange(command, attempt)
        .map_err(|error| Failure::new(format!("cannot run {program}: {error}")))?;
    postcard::from_bytes(&answer)
        .map_err(|_| Failure::new(format!("the process that watched {program} was killed")))?
}

fn exchange(command: &Command, attempt: &Attempt) -> io::Result<Vec<u8>> {
    let order = Order { command: command.clone(), timeout: attempt.remaining() };
    let order = postcard::to_stdvec(&order).map_err(io::Error::other)?;
    let (mut ours, theirs) = UnixStream::pair()?;
    // Through /proc, so that it works even after an upgrade has deleted this program's file.
    let mut keeper = std::process::Command::new("/proc/self/exe")
        .arg0("saltmarsh-keeper")
        .arg(KEEPER_ARGUMENT)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let answer = converse(&mut ours, &order, attempt);
    drop(ours);
    keeper.wait()?;
    answer
}

fn converse(keeper: &mut UnixStream, order: &[u8], attempt: &Attempt) -> io::Result<Vec<u8>> {
    keeper.write_all(&[&(order.len() as u64).to_le_bytes(), order].concat())?;
    keeper.set_read_timeout(Some(CANCEL_POLL))?;
    let mut answer = Vec::new();
    loop {
        match keeper.read_to_end(&mut answer) {
            Ok(_) => return Ok(answer),
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            // To the keeper, a cancelled attempt looks the same as a dead runner.
            Err(_) if attempt.is_cancelled() => drop(keeper.shutdown(Shutdown::Write)),
            Err(_) => {}
        }
    }
}
