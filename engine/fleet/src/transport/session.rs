//! Asks ssh's master for a session, by OpenSSH's PROTOCOL.mux.
//!
//! The request offers the agent and our whole environment. The master passes on only what its own
//! `ForwardAgent` and `SendEnv` allow, so we need not work out a host's configuration. The crates
//! for this protocol cannot send an environment.

use std::io::{Error, ErrorKind, Result};
use std::os::fd::AsRawFd;
use std::path::Path;

use sendfd::SendWithFd;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::{Receiver, Sender, pipe};

const HELLO: u32 = 1;
const VERSION: u32 = 4;
const NEW_SESSION: u32 = 0x1000_0002;
const STOP_LISTENING: u32 = 0x1000_0009;
const SESSION_OPENED: u32 = 0x8000_0006;
const NO_ESCAPE_CHARACTER: u32 = u32::MAX;
/// The master hangs up on a longer message.
const MAX_MESSAGE: usize = 255 << 10;

pub struct Session {
    /// Dropping it ends the session.
    pub control: UnixStream,
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
}

async fn greet(socket: &Path) -> Result<UnixStream> {
    let mut control = UnixStream::connect(socket).await?;
    // A master is given our environment, and all that we send to the host.
    if control.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::other("the socket is another user's"));
    }
    control.write_all(&with_length(&numbers(&[HELLO, VERSION]))).await?;
    receive(&mut control).await?;
    Ok(control)
}

/// The master removes its socket, and exits when its last session ends.
pub async fn stop_master(socket: &Path) -> Result<()> {
    let mut control = greet(socket).await?;
    control.write_all(&with_length(&numbers(&[STOP_LISTENING, 0]))).await?;
    receive(&mut control).await.map(drop)
}

/// The master answers only when the host has, so this also shows that the connection is alive.
pub async fn open(socket: &Path, command: &str) -> Result<Session> {
    let mut control = greet(socket).await?;
    control.write_all(&with_length(&request(command))).await?;

    let (stdin, theirs) = pipe()?;
    hand_over(&control, theirs.into_blocking_fd()?).await?;
    let (theirs, stdout) = pipe()?;
    hand_over(&control, theirs.into_blocking_fd()?).await?;
    let (theirs, stderr) = pipe()?;
    hand_over(&control, theirs.into_blocking_fd()?).await?;

    let answer = receive(&mut control).await?;
    if !answer.starts_with(&SESSION_OPENED.to_be_bytes()) {
        // The reason follows the answer's kind, the request's number and its own length.
        let reason = String::from_utf8_lossy(answer.get(12..).unwrap_or_default());
        return Err(Error::other(format!("ssh opened no session: {reason}")));
    }
    Ok(Session { control, stdin, stdout, stderr })
}

fn request(command: &str) -> Vec<u8> {
    let (number, reserved, terminal, x11, agent, subsystem) = (0, 0, 0, 0, 1, 0);
    let mut request = numbers(&[NEW_SESSION, number, reserved]);
    request.extend(numbers(&[terminal, x11, agent, subsystem, NO_ESCAPE_CHARACTER]));
    let terminal_type = b"";
    request.extend(with_length(terminal_type));
    request.extend(with_length(command.as_bytes()));
    let mut variables: Vec<_> = std::env::vars_os()
        .map(|(name, value)| [name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat())
        .collect();
    // If not all fit, the longest are left out.
    variables.sort_by_key(Vec::len);
    for variable in variables {
        if request.len() + variable.len() < MAX_MESSAGE {
            request.extend(with_length(&variable));
        }
    }
    request
}

async fn hand_over(control: &UnixStream, descriptor: impl AsRawFd) -> Result<()> {
    loop {
        control.writable().await?;
        match control.send_with_fd(&[0], &[descriptor.as_raw_fd()]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            sent => return sent.map(drop),
        }
    }
}

async fn receive(control: &mut UnixStream) -> Result<Vec<u8>> {
    let mut message = vec![0; (control.read_u32().await? as usize).min(MAX_MESSAGE)];
    control.read_exact(&mut message).await?;
    Ok(message)
}

fn numbers(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
