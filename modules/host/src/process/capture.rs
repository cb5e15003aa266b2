//! Keeps a command's output in bounded memory.

use std::collections::VecDeque;

use saltmarsh_model::cut;

/// How much is kept from each end of an output that is only shown.
const SHOWN_END: usize = 128 * 1024;
const WHOLE_LIMIT: usize = 64 * 1024 * 1024;

pub(super) struct Capture {
    head: Vec<u8>,
    head_limit: usize,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    pub fn new(whole: bool) -> Self {
        let head_limit = if whole { WHOLE_LIMIT } else { SHOWN_END };
        Self { head: Vec::new(), head_limit, tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(SHOWN_END);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn is_cut(&self) -> bool {
        self.dropped > 0
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.is_cut() {
            self.head.extend(cut::bytes_left_out(self.dropped).bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_keeps_both_ends() {
        let mut capture = Capture::new(false);
        capture.push(b"first");
        (0..100).for_each(|_| capture.push(&[b'x'; 10_000]));
        capture.push(b"last");
        let text = String::from_utf8(capture.into_bytes()).unwrap();
        assert!(text.starts_with("first") && text.ends_with("last"));
        assert!(text.contains(&format!("[{} bytes left out]", 1_000_009 - 2 * SHOWN_END)));
    }
}
