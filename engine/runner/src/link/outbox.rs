//! Gathers the messages for the controller into batches, and writes them on a thread of its own.

use std::io::{self, Write};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use saltmarsh_model::wire::{self, FromRunner};

use crate::sync::locked;

/// How long a notice that nobody waits for is held back, to share a packet with what follows.
const LINGER: Duration = Duration::from_millis(20);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct Queue {
    messages: Vec<FromRunner>,
    is_urgent: bool,
    /// The writer has taken messages, and is not done with them.
    is_writing: bool,
}

impl Outbox {
    pub fn post(&self, message: FromRunner, urgent: bool) {
        let mut queue = locked(&self.queue);
        queue.messages.push(message);
        queue.is_urgent |= urgent;
        // Waking the writer for each message would cost as much as a state does.
        if urgent || queue.messages.len() == 1 {
            self.filled.notify_one();
        }
    }

    /// Waits briefly for everything so far to be written.
    pub fn flush(&self) {
        let mut queue = locked(&self.queue);
        queue.is_urgent |= !queue.messages.is_empty();
        self.filled.notify_one();
        let is_pending = |queue: &mut Queue| queue.is_urgent || queue.is_writing;
        drop(self.written.wait_timeout_while(queue, FLUSH_TIMEOUT, is_pending));
    }

    /// Returns only when the controller is gone.
    pub fn write_to(&self, mut output: impl Write) -> io::Result<()> {
        loop {
            let mut batch = Vec::new();
            self.next_batch().iter().try_for_each(|message| wire::encode(message, &mut batch))?;
            output.write_all(&wire::pack(batch))?;
            locked(&self.queue).is_writing = false;
            self.written.notify_all();
        }
    }

    fn next_batch(&self) -> Vec<FromRunner> {
        let wait = |queue, limit, goes_on: fn(&mut Queue) -> bool| {
            self.filled
                .wait_timeout_while(queue, limit, goes_on)
                .unwrap_or_else(PoisonError::into_inner)
                .0
        };
        let queue = wait(locked(&self.queue), wire::HEARTBEAT, |queue| queue.messages.is_empty());
        let mut queue = wait(queue, LINGER, |queue| !queue.is_urgent && !queue.messages.is_empty());
        let messages =
            std::mem::replace(&mut *queue, Queue { is_writing: true, ..Queue::default() }).messages;
        if messages.is_empty() { vec![FromRunner::Heartbeat] } else { messages }
    }
}
