//! A program that stays, and answers each message with one line.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use saltmarsh_model::Failure;

use super::{Answer, CANCEL_POLL, Keeper, Order, Shown, receive, send, watch};
use crate::process::Command;
use crate::{Attempt, Result};

/// Each exchange has a deadline of its own.
const LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LINE: usize = 64 << 20;
const NOT_FOUND: i32 = 127;
const QUOTED_LINES: usize = 5;

/// The program's standard input is a socket, on which it also answers. It should exit when that is
/// closed. If it does not, or misses a deadline, it is ended with all that it has started.
pub struct Dialogue {
    keeper: Keeper,
    line: BufReader<UnixStream>,
}

impl Dialogue {
    pub fn start(command: Command) -> Result<Self> {
        let start = || -> io::Result<Self> {
            let (line, theirs) = UnixStream::pair()?;
            line.set_read_timeout(Some(CANCEL_POLL))?;
            line.set_write_timeout(Some(CANCEL_POLL))?;
            let keeper = Keeper::start(OwnedFd::from(theirs).into())?;
            keeper.line.set_read_timeout(None)?;
            send(
                &keeper.line,
                &Order { command, timeout: LIFETIME, is_dialogue: true, shown: Shown::Nothing },
            )?;
            Ok(Self { keeper, line: BufReader::new(line) })
        };
        start().map_err(|error| Failure::new(format!("cannot start a process: {error}")))
    }

    /// After a failure the program is gone.
    pub fn exchange(&mut self, message: &[u8], attempt: &Attempt) -> Result<Vec<u8>> {
        attempt.count_command(|| match self.converse(message, attempt) {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => Err(self.last_words()),
            Err(failure) => {
                self.end();
                Err(failure)
            }
        })
    }

    /// `None` if the program has hung up.
    fn converse(&mut self, mut message: &[u8], attempt: &Attempt) -> Result<Option<Vec<u8>>> {
        let mut answer = Vec::new();
        while !answer.ends_with(b"\n") {
            attempt.check()?;
            let room = (MAX_LINE + 1 - answer.len()) as u64;
            let moved = match message {
                [] => self.line.by_ref().take(room).read_until(b'\n', &mut answer),
                _ => self.line.get_mut().write(message).inspect(|sent| message = &message[*sent..]),
            };
            match moved.map_err(|error| error.kind()) {
                _ if answer.len() > MAX_LINE => {
                    return Err(Failure::new("the answer is larger than the limit of 64 MiB"));
                }
                // A child of the program may hold the socket open, so only the keeper can tell.
                Err(ErrorKind::WouldBlock) if !watch::is_ready(&self.keeper.line) => {}
                Ok(1..) | Err(ErrorKind::Interrupted) => {}
                Ok(0) | Err(_) => return Ok(None),
            }
        }
        Ok(Some(answer))
    }

    fn end(&self) -> Option<Answer> {
        let _ = self.keeper.line.shutdown(Shutdown::Write);
        receive(&self.keeper.line).ok()
    }

    fn last_words(&self) -> Failure {
        let output = match self.end().map(|answer| answer.result) {
            Some(Ok(output)) => output,
            Some(Err(failure)) => return Failure::new(failure.message),
            None => return Failure::new("the process that watched it was killed"),
        };
        let said = output.stderr_text();
        if output.code() == NOT_FOUND {
            return Failure::missing(said);
        }
        let lines = Vec::from_iter(said.lines());
        let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        Failure::new(format!("its process {}: {last}", output.status).trim_end_matches([':', ' ']))
    }
}

impl Drop for Dialogue {
    /// A program that exits by itself may leave daemons running, as a command may.
    fn drop(&mut self) {
        let _ = self.line.get_ref().shutdown(Shutdown::Both);
        if self.keeper.line.set_read_timeout(Some(EXIT_TIMEOUT)).is_ok() {
            let _ = receive::<Answer>(&self.keeper.line);
        }
    }
}
