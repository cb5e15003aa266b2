//! Passes on what a command prints while it runs, at a bounded rate.
//!
//! Only whole lines go out, as the redactor could not recognise half of a secret.

use std::time::{Duration, Instant};

use saltmarsh_model::cut;
use serde::{Deserialize, Serialize};

/// So little that a socket which is ready takes it without blocking.
const MAX_MESSAGE: usize = 32 * 1024;
const MAX_PENDING: usize = 1024 * 1024;
/// After this much, only the last line is passed on, so that a slow link can catch up.
const MAX_TOTAL: usize = 16 * 1024 * 1024;
const MAX_LINE: usize = 4096;

/// How much of a running command's output somebody wants to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shown {
    Nothing,
    LastLine,
    Everything,
}

pub(super) struct Relay {
    shown: Shown,
    /// Whole lines that have not gone out yet.
    lines: Vec<u8>,
    /// The start of the line that is being printed.
    partial: Vec<u8>,
    dropped: u64,
    sent: usize,
    last_message: Instant,
}

impl Relay {
    pub fn new(shown: Shown) -> Self {
        let (lines, partial) = Default::default();
        Self { shown, lines, partial, dropped: 0, sent: 0, last_message: Instant::now() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.shown == Shown::Nothing {
            return;
        }
        // Lines are taken apart only as they go out, or a flood would slow its command.
        let (whole, rest) =
            bytes.split_at(bytes.iter().rposition(is_line_end).map_or(0, |it| it + 1));
        if !whole.is_empty() {
            self.partial.extend_from_slice(whole);
            if self.shown == Shown::LastLine && !self.partial.trim_ascii().is_empty() {
                self.lines.clear();
            }
            self.lines.append(&mut self.partial);
        }
        // One more than fits, so that the cut is noticed.
        let room = (4 * MAX_LINE + 1).saturating_sub(self.partial.len());
        self.partial.extend_from_slice(&rest[..rest.len().min(room)]);
        if self.lines.len() > 2 * MAX_PENDING {
            let excess = self.lines_within(self.lines.len() - MAX_PENDING);
            self.lines.drain(..excess);
            self.dropped += excess as u64;
        }
    }

    pub fn is_due(&self) -> bool {
        let pause = if self.shown == Shown::Everything { 100 } else { 1000 };
        !self.lines.is_empty() && self.last_message.elapsed() >= Duration::from_millis(pause)
    }

    /// The next message, without its last line break.
    pub fn take(&mut self) -> Option<String> {
        let only_last = self.shown == Shown::LastLine;
        let count = if only_last { self.lines.len() } else { self.lines_within(MAX_MESSAGE) };
        let taken = self.lines.drain(..count);
        let mut lines =
            taken.as_slice().split(is_line_end).filter(|it| !it.trim_ascii().is_empty());
        let show = |line: &[u8]| cut::start(&String::from_utf8_lossy(line), MAX_LINE).to_string();
        let mut text = match only_last {
            true => show(lines.next_back()?),
            false => Vec::from_iter(lines.map(show)).join("\n"),
        };
        drop(taken);
        if count == 0 {
            return None;
        }
        if self.dropped > 0 {
            text.insert_str(0, &cut::bytes_left_out(std::mem::take(&mut self.dropped)));
        }
        (self.sent, self.last_message) = (self.sent + count, Instant::now());
        if self.sent > MAX_TOTAL && self.shown == Shown::Everything {
            self.shown = Shown::LastLine;
            self.lines.clear();
            text.push_str("\n[from here on, one line a second is shown]");
        }
        Some(text)
    }

    /// The messages that are left when the command has ended.
    pub fn rest(mut self) -> impl Iterator<Item = String> {
        self.push(b"\n");
        std::iter::from_fn(move || (self.shown == Shown::Everything).then(|| self.take())?)
            .filter(|text| !text.is_empty())
    }

    /// The length of the whole lines among the first `limit` bytes, or else of the first line.
    fn lines_within(&self, limit: usize) -> usize {
        let start = &self.lines[..limit.min(self.lines.len())];
        let end =
            start.iter().rposition(is_line_end).or_else(|| self.lines.iter().position(is_line_end));
        end.map_or(0, |last| last + 1)
    }
}

/// A progress bar ends each of its frames with a carriage return.
fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_goes_out_only_when_it_is_whole() {
        let mut relay = Relay::new(Shown::Everything);
        relay.push(b"one\r\nsec");
        assert_eq!(relay.take().as_deref(), Some("one"));
        assert_eq!(relay.take(), None);
        relay.push(b"ret\nend");
        assert_eq!(relay.rest().collect::<Vec<_>>(), ["secret\nend"]);
    }

    #[test]
    fn a_flood_keeps_its_end_and_says_what_is_left_out() {
        let mut relay = Relay::new(Shown::Everything);
        (0..1_000_000).for_each(|number| relay.push(format!("{number}\n").as_bytes()));
        let messages: Vec<String> = relay.rest().collect();
        assert!(messages[0].contains("bytes left out"));
        assert!(messages.concat().ends_with("\n999999"));
        assert!(messages.concat().len() <= 2 * MAX_PENDING);
    }

    #[test]
    fn an_endless_line_is_cut_with_a_mark() {
        let mut relay = Relay::new(Shown::LastLine);
        relay.push(b"earlier\n");
        (0..100).for_each(|_| relay.push(&[b'x'; 65536]));
        relay.push(b"\n");
        assert_eq!(relay.take(), Some("x".repeat(MAX_LINE) + "[…]"));
    }
}
