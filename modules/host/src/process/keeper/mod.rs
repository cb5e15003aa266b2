//! The runner's side of the keeper, and the messages between the two.

mod dialogue;
mod relay;
mod watch;

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

pub use dialogue::Dialogue;
pub use relay::Shown;
use saltmarsh_model::{Failure, wire};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Command, Output};
use crate::cache::lock;
use crate::{Attempt, Result};

pub const KEEPER_ARGUMENT: &str = "--saltmarsh-keeper";
const CANCEL_POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Order {
    command: Command,
    timeout: Duration,
    /// The keeper's standard output is a socket, which becomes the command's input.
    is_dialogue: bool,
    /// Unless it is nothing, the answer comes after some `Some(text)` and one `None`.
    shown: Shown,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    result: Result<Output>,
    /// The command left no process behind that the next one's deadline would end.
    is_free: bool,
}

/// Dropping it lets the process end, and waits for that.
struct Keeper {
    process: Child,
    line: UnixStream,
}

/// Starting a keeper costs as much as a short command does, so a free one serves again.
static IDLE: Mutex<Option<Keeper>> = Mutex::new(None);

/// Any program that runs commands calls this first in `main`.
pub fn become_keeper_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == KEEPER_ARGUMENT) {
        std::process::exit(i32::from(watch::serve().is_err()));
    }
}

/// Call it before the program ends, so that nothing outlives it.
pub fn dismiss_idle_keeper() {
    lock(&IDLE).take();
}

pub(super) fn run(command: &Command, shown: Shown, attempt: &Attempt) -> Result<Output> {
    let program = command.program.display();
    let idle = lock(&IDLE).take_if(|keeper| matches!(keeper.process.try_wait(), Ok(None)));
    let keeper = idle
        .map_or_else(|| Keeper::start(Stdio::null()), Ok)
        .map_err(|error| Failure::new(format!("cannot run {program}: {error}")))?;
    let order =
        Order { command: command.clone(), timeout: attempt.remaining(), is_dialogue: false, shown };
    let Answer { result, is_free } = send(&keeper.line, &order)
        .and_then(|()| {
            let mut line = Watched { line: &keeper.line, attempt };
            while shown != Shown::Nothing
                && let Some(text) = receive(&mut line)?
            {
                attempt.supervisor().show_output(text);
            }
            receive(line)
        })
        .map_err(|_| Failure::new(format!("the process that watched {program} was killed")))?;
    if is_free && !attempt.is_cancelled() {
        let displaced = lock(&IDLE).replace(keeper);
        drop(displaced);
    }
    result
}

impl Keeper {
    fn start(output: Stdio) -> io::Result<Self> {
        let (line, theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(CANCEL_POLL))?;
        // Through /proc, so that it works even after an upgrade has deleted this program's file.
        let process = std::process::Command::new("/proc/self/exe")
            .arg0("saltmarsh-keeper")
            .arg(KEEPER_ARGUMENT)
            .stdin(OwnedFd::from(theirs))
            .stdout(output)
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, line })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.line.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

/// A keeper's line, on which the cancelling of an attempt is passed on.
struct Watched<'a> {
    line: &'a UnixStream,
    attempt: &'a Attempt,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.line.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                other => return other,
            }
            // To the keeper, a cancelled attempt looks the same as a dead runner.
            if self.attempt.is_cancelled() {
                let _ = self.line.shutdown(Shutdown::Write);
            }
        }
    }
}

fn send(mut line: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut frame = Vec::new();
    wire::encode(message, &mut frame)?;
    line.write_all(&frame)
}

fn receive<T: DeserializeOwned>(line: impl Read) -> io::Result<T> {
    wire::read(line, &mut Vec::new())
}
