//! The stream to the controller. No caller ever blocks on it, even when the link is frozen.

mod outbox;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use outbox::Outbox;
use saltmarsh_host_modules::{Attempt, Result};
use saltmarsh_model::Failure;
use saltmarsh_model::wire::{
    self, ControllerCall, ControllerReply, FromRunner, Greeting, Notice, ToRunner,
};

use crate::sync::locked;

const CANCEL_POLL: Duration = Duration::from_millis(50);

pub struct Link {
    shared: Arc<Shared>,
    /// The visit that its notices belong to.
    visit: Option<u64>,
}

struct Shared {
    outbox: Outbox,
    requests: Mutex<HashMap<u64, Sender<Result<ControllerReply>>>>,
    next_request: AtomicU64,
    last_heard: Mutex<Instant>,
}

/// A request on its way. Dropping it withdraws the request.
pub struct Pending<'a> {
    link: &'a Link,
    id: u64,
    reply: Receiver<Result<ControllerReply>>,
}

impl Link {
    /// Greets the controller. `deliver` gets each of its messages, and `None` at the end.
    pub fn open(
        greeting: &Greeting,
        deliver: impl Fn(Option<ToRunner>) + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let mut opening = format!("\n{} ready\n", wire::MARKER).into_bytes();
        wire::encode(greeting, &mut opening)?;
        output.write_all(&opening)?;

        let shared = Arc::new(Shared {
            outbox: Outbox::default(),
            requests: Mutex::default(),
            next_request: AtomicU64::new(0),
            last_heard: Mutex::new(Instant::now()),
        });
        let link = Arc::new(Self { shared, visit: None });
        let (writer, listener) = (Arc::clone(&link), Arc::clone(&link));
        // The writer ends only when the controller is gone, which the reader reports.
        std::thread::Builder::new().spawn(move || writer.shared.outbox.write_to(output))?;
        std::thread::Builder::new().spawn(move || {
            // However the stream ends, the controller is gone.
            let _ = listener.read_frames(input, &deliver);
            deliver(None);
        })?;
        Ok(link)
    }

    pub fn for_visit(&self, visit: u64) -> Arc<Self> {
        Arc::new(Self { shared: Arc::clone(&self.shared), visit: Some(visit) })
    }

    pub fn silence(&self) -> Duration {
        locked(&self.shared.last_heard).elapsed()
    }

    pub fn send(&self, message: FromRunner) {
        self.shared.outbox.post(message, true);
    }

    pub fn notify(&self, notice: Notice, urgent: bool) {
        let message = match self.visit {
            Some(visit) => FromRunner::Guest { visit, notice },
            None => FromRunner::Notice(notice),
        };
        self.shared.outbox.post(message, urgent);
    }

    /// Waits briefly for everything so far to be written.
    pub fn flush(&self) {
        self.shared.outbox.flush();
    }

    pub fn request(&self, request: ControllerCall) -> Pending<'_> {
        let id = self.shared.next_request.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = channel();
        locked(&self.shared.requests).insert(id, sender);
        self.notify(Notice::Request { id, request }, true);
        Pending { link: self, id, reply }
    }

    fn read_frames(&self, input: File, deliver: &impl Fn(Option<ToRunner>)) -> io::Result<()> {
        let mut input = BufReader::with_capacity(64 * 1024, Heard { input, link: self });
        let mut buffer = Vec::new();
        loop {
            match wire::read(&mut input, &mut buffer)? {
                ToRunner::Reply { id, reply } => {
                    if let Some(waiter) = locked(&self.shared.requests).remove(&id) {
                        let _ = waiter.send(reply);
                    }
                }
                message => deliver(Some(message)),
            }
        }
    }
}

impl Pending<'_> {
    pub fn wait(self, attempt: &Attempt) -> Result<ControllerReply> {
        loop {
            match self.reply.recv_timeout(CANCEL_POLL) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Timeout) => attempt.check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(wrong_reply()),
            }
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if locked(&self.link.shared.requests).remove(&self.id).is_some() {
            self.link.notify(Notice::Withdraw { id: self.id }, true);
        }
    }
}

pub fn wrong_reply() -> Failure {
    Failure::new("the controller's reply does not fit the request")
}

/// Any byte is a sign of life, so that a long frame on a slow link is not taken for silence.
struct Heard<'a> {
    input: File,
    link: &'a Link,
}

impl Read for Heard<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        *locked(&self.link.shared.last_heard) = Instant::now();
        Ok(count)
    }
}
