//! Writes on a thread of its own, so that a reader who has stopped reading holds up nothing else.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::io::Errno;

/// Beyond this many unread bytes, progress is left out. Results never are.
const MAX_BACKLOG: usize = 4 * 1024 * 1024;
/// Small enough that a slow reader is seen to make headway.
const MAX_WRITE: usize = 4096;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Stdout,
    Stderr,
}

#[derive(Clone)]
pub struct Stream {
    shared: Arc<(Mutex<Queue>, Condvar)>,
    has_thread: bool,
}

#[derive(Default)]
struct Queue {
    texts: VecDeque<(Target, String)>,
    /// The bytes that are still to be written.
    backlog: usize,
    lines_left_out: usize,
    failure: Option<io::Error>,
}

impl Stream {
    /// For stdout and stderr. If they are one pipe or terminal they share a stream, to keep their order.
    pub fn pair() -> (Self, Self) {
        let identity = |descriptor: BorrowedFd<'_>| {
            let found =
                std::fs::File::from(descriptor.try_clone_to_owned().ok()?).metadata().ok()?;
            Some((found.dev(), found.ino()))
        };
        let first = Self::start();
        let are_one = identity(io::stdout().as_fd()) == identity(io::stderr().as_fd());
        (first.clone(), if are_one { first } else { Self::start() })
    }

    fn start() -> Self {
        let stream = Self { shared: Arc::default(), has_thread: true };
        let writer = stream.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            loop {
                drop(writer.shared.1.wait_while(writer.queue(), |queue| queue.texts.is_empty()));
                writer.write_queued();
            }
        });
        Self { has_thread: thread.is_ok(), ..stream }
    }

    pub fn send(&self, target: Target, text: String) {
        let mut queue = self.queue();
        queue.mention_left_out();
        queue.push(target, text);
        drop(queue);
        self.shared.1.notify_all();
        if !self.has_thread {
            self.write_queued();
        }
    }

    /// For a line of progress, which is left out while the reader is far behind.
    pub fn offer(&self, line: String) {
        let mut queue = self.queue();
        if queue.backlog > MAX_BACKLOG {
            queue.lines_left_out += 1;
        } else {
            drop(queue);
            self.send(Target::Stderr, line);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.queue().backlog > 0
    }

    /// Waits until all is written, or until `give_up` says so. That is told for how long nothing
    /// has been read.
    pub fn flush(&self, give_up: impl Fn(Duration) -> bool) -> bool {
        self.send(Target::Stderr, String::new());
        let (mut queue, mut since) = (self.queue(), Instant::now());
        while let before @ 1.. = queue.backlog {
            if give_up(since.elapsed()) {
                return false;
            }
            let waited = self.shared.1.wait_timeout(queue, POLL_INTERVAL);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            if queue.backlog < before {
                since = Instant::now();
            }
        }
        true
    }

    /// Why results could not be written.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.queue().failure.take()
    }

    fn write_queued(&self) {
        let next = || self.queue().texts.pop_front();
        while let Some((target, text)) = next() {
            let mut rest = text.as_bytes();
            while !rest.is_empty() {
                let written = target.write(&rest[..rest.len().min(MAX_WRITE)]);
                let (done, mut queue) = (written.unwrap_or(rest.len()), self.queue());
                // A closed pipe must neither stop a run half-way nor change its exit code.
                if let Some(error) = written.err().filter(|error| *error != Errno::PIPE)
                    && target == Target::Stdout
                {
                    queue.failure = Some(error.into());
                }
                queue.backlog -= done;
                rest = &rest[done..];
            }
        }
        self.shared.1.notify_all();
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn push(&mut self, target: Target, text: String) {
        self.backlog += text.len();
        self.texts.push_back((target, text));
    }

    fn mention_left_out(&mut self) {
        if let count @ 1.. = std::mem::take(&mut self.lines_left_out) {
            let note = format!("[{count} lines of progress left out, as nothing was reading]\n");
            self.push(Target::Stderr, note);
        }
    }
}

impl Target {
    fn write(self, bytes: &[u8]) -> Result<usize, Errno> {
        let written = match self {
            Self::Stdout => rustix::io::write(io::stdout(), bytes),
            Self::Stderr => rustix::io::write(io::stderr(), bytes),
        };
        match written {
            // Another program that shares the pipe or the terminal may have made it non-blocking.
            Err(Errno::AGAIN | Errno::INTR) => {
                std::thread::sleep(POLL_INTERVAL);
                Ok(0)
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_progress_is_bounded_and_results_are_kept() {
        let unread = Stream { shared: Arc::default(), has_thread: true };
        (0..5000).for_each(|_| unread.offer("x".repeat(1024)));
        assert_eq!(unread.queue().backlog, MAX_BACKLOG + 1024);
        unread.send(Target::Stdout, "result".into());
        assert!(!unread.flush(|_| true));
        let texts: Vec<_> = unread.queue().texts.drain(4097..4099).map(|(_, text)| text).collect();
        assert_eq!(texts, ["[903 lines of progress left out, as nothing was reading]\n", "result"]);
    }
}
