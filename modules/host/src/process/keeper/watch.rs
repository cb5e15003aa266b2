//! The keeper process: starts one command at a time, gathers its output, and ends its tree if it must.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Access, Mode};
use rustix::process::{Gid, Pid, PidfdFlags, Uid, WaitOptions, umask};
use saltmarsh_model::{Failure, Map};

use super::relay::{Relay, Shown};
use super::{Answer, Order, receive, send};
use crate::Result;
use crate::files::cannot;
use crate::process::capture::Capture;
use crate::process::{Command, Identity, Output, Status, tree};

/// How often to look for the command's exit where the kernel has no pidfd, and to reap orphans.
const TICK: Duration = Duration::from_millis(20);
/// Covers the largest pipe buffer, so that a chatty daemon cannot keep the last read going.
const FINAL_READS: usize = 16;

pub(super) fn serve() -> io::Result<()> {
    let runner = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Its own session has no terminal to prompt on, and misses signals meant for the runner.
    rustix::process::setsid()?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    while let Ok(order) = receive::<Order>(&runner) {
        let (is_dialogue, shown) = (order.is_dialogue, order.shown);
        let result = keep(order, &runner);
        if shown != Shown::Nothing {
            send(&runner, &None::<String>)?;
        }
        let is_free = !is_dialogue && tree::is_childless();
        send(&runner, &Answer { result, is_free })?;
        if !is_free {
            break;
        }
    }
    Ok(())
}

fn keep(
    Order { command, timeout, is_dialogue, shown }: Order,
    runner: &UnixStream,
) -> Result<Output> {
    let deadline = Instant::now() + timeout;
    let input = match (is_dialogue, command.stdin.is_empty()) {
        (true, _) => io::stdout().into(),
        (false, true) => Stdio::null(),
        (false, false) => Stdio::piped(),
    };
    let mut child = spawn(&command, input).map_err(|failure| Failure::missing(failure.message))?;
    let pid = Pid::from_child(&child);
    let exit = rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok();
    if let Some(mut stdin) = child.stdin.take() {
        let input = command.stdin.clone();
        std::thread::spawn(move || stdin.write_all(&input));
    }
    let mut streams = [
        Stream::new(child.stdout.take().map(OwnedFd::from), command.whole_output, shown),
        Stream::new(child.stderr.take().map(OwnedFd::from), false, shown),
    ];

    let status = loop {
        if let Some(status) = reap(pid) {
            break Some(status);
        }
        let abandoned = !command.protected && is_ready(runner);
        if abandoned || Instant::now() >= deadline {
            break None;
        }
        pump(&mut streams, exit.as_ref(), TICK);
        // A runner that does not read must not keep the deadline from being held.
        for stream in streams.iter_mut().filter(|it| it.relay.is_due() && has_room(runner)) {
            pass_on(stream.relay.take(), runner);
        }
    };
    let survivors = match status {
        Some(_) => Vec::new(),
        None => tree::end_descendants(|| pump(&mut streams, None, TICK)),
    };

    let overflowed = command.whole_output && streams[0].capture.is_cut();
    let [stdout, stderr] = streams.map(|stream| stream.finish(runner));
    match status {
        Some(_) if overflowed => {
            Err(Failure::new(format!("{} printed more than 64 MiB", command.program.display())))
        }
        Some(status) => Ok(Output { pid: child.id(), status, stdout, stderr }),
        None => Err(stopped(&survivors, &stdout, &stderr)),
    }
}

fn stopped(survivors: &[Pid], stdout: &[u8], stderr: &[u8]) -> Failure {
    let message = match survivors {
        [] => "the command and its children were ended".to_owned(),
        _ => {
            let pids: Vec<i32> = survivors.iter().map(|pid| pid.as_raw_nonzero().get()).collect();
            format!("processes {pids:?} did not end on KILL; they may be stuck in the kernel")
        }
    };
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    let printed = Map::new().with("stdout", text(stdout)).with("stderr", text(stderr));
    Failure::stopped(message).with_changes(printed)
}

fn spawn(command: &Command, input: Stdio) -> Result<Child> {
    let mut child = std::process::Command::new(&command.program);
    child.args(&command.arguments).envs(command.env.iter().cloned()).process_group(0);
    child.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(folder) = &command.cwd {
        // Asked first, as a failed spawn does not tell a missing folder from a missing program.
        rustix::fs::access(folder.join("."), Access::EXEC_OK).map_err(cannot("enter", folder))?;
        child.current_dir(folder);
    }
    if let Some(identity) = &command.identity {
        switch_identity(&mut child, identity);
    }
    let usual_mask = command.umask.map(|mask| umask(Mode::from_raw_mode(mask)));
    let spawned = child.spawn();
    usual_mask.map(umask);
    spawned
        .map_err(|error| Failure::io(format!("cannot run {}", command.program.display()), &error))
}

#[allow(unsafe_code)]
fn switch_identity(child: &mut std::process::Command, identity: &Identity) {
    let (uid, gid) = (Uid::from_raw(identity.uid), Gid::from_raw(identity.gid));
    let groups: Vec<Gid> = identity.groups.iter().copied().map(Gid::from_raw).collect();
    let caller = rustix::process::geteuid();
    let switch = move || {
        if caller.is_root() {
            rustix::thread::set_thread_groups(&groups)?;
        }
        rustix::thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(rustix::thread::set_thread_res_uid(uid, uid, uid)?)
    };
    // SAFETY: the closure only makes system calls; it neither allocates nor takes a lock.
    unsafe { child.pre_exec(switch) };
}

/// Reaps adopted orphans too. Returns the command's status once it has exited.
fn reap(command: Pid) -> Option<Status> {
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if pid == command {
            let signalled = status.terminating_signal().map(Status::Signalled);
            return status.exit_status().map(Status::Exited).or(signalled);
        }
    }
    None
}

pub(super) fn is_ready(source: impl AsFd) -> bool {
    let mut watched = [PollFd::new(&source, PollFlags::IN)];
    poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// Waits for output or for the command's exit, and takes in what there is.
fn pump(streams: &mut [Stream; 2], exit: Option<&OwnedFd>, timeout: Duration) {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref().map(File::as_fd));
    let sources = pipes.chain(exit.map(OwnedFd::as_fd));
    let mut watched: Vec<PollFd> =
        sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
    // An interrupted poll is just a short one.
    let _ = poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());
    for stream in streams {
        stream.read_some();
    }
}

fn has_room(runner: &UnixStream) -> bool {
    let mut watched = [PollFd::new(runner, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// If the runner is gone, that shows elsewhere.
fn pass_on(messages: impl IntoIterator<Item = String>, runner: &UnixStream) {
    for text in messages {
        let _ = send(runner, &Some(text));
    }
}

struct Stream {
    pipe: Option<File>,
    capture: Capture,
    relay: Relay,
}

impl Stream {
    fn new(pipe: Option<OwnedFd>, whole: bool, shown: Shown) -> Self {
        Self { pipe: pipe.map(File::from), capture: Capture::new(whole), relay: Relay::new(shown) }
    }

    /// Never blocks. Returns whether there was anything to read.
    fn read_some(&mut self) -> bool {
        let Some(pipe) = self.pipe.as_mut().filter(|pipe| is_ready(&**pipe)) else { return false };
        let mut buffer = [0; 64 * 1024];
        match pipe.read(&mut buffer) {
            Ok(0) | Err(_) => self.pipe = None,
            Ok(count) => {
                self.capture.push(&buffer[..count]);
                self.relay.push(&buffer[..count]);
            }
        }
        true
    }

    fn finish(mut self, runner: &UnixStream) -> Vec<u8> {
        for _ in 0..=FINAL_READS {
            if !self.read_some() {
                break;
            }
        }
        // A daemon still holds the pipe. With no reader, its next write would kill it.
        if let Some(pipe) = self.pipe {
            let mut drain = std::process::Command::new("cat");
            let _ = drain.current_dir("/").stdin(pipe).stdout(Stdio::null()).spawn();
        }
        pass_on(self.relay.rest(), runner);
        self.capture.into_bytes()
    }
}
