//! Keeps the end of a process's standard error.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;

use crate::locked;

/// The end of what was written to standard error, to explain a failure.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    is_mid_line: bool,
}

impl LastWords {
    const MAX_BYTES: usize = 4096;

    pub(super) fn push(&self, bytes: &[u8]) {
        let mut kept = locked(&self.0);
        // The start of this line has been dropped.
        let skipped =
            if kept.is_mid_line { bytes.iter().position(|byte| *byte == b'\n') } else { Some(0) };
        let Some(skipped) = skipped else { return };
        kept.is_mid_line = false;
        kept.bytes.extend_from_slice(&bytes[skipped..]);
        let excess = kept.bytes.len().saturating_sub(Self::MAX_BYTES);
        if excess > 0 {
            // The rest of a line that is cut could be the end of a secret, which nothing would mask.
            let line_end = kept.bytes[excess..].iter().position(|byte| *byte == b'\n');
            kept.is_mid_line = line_end.is_none();
            let cut = line_end.map_or(kept.bytes.len(), |end| excess + end + 1);
            kept.bytes.drain(..cut);
        }
    }

    pub(super) fn follow(
        &self,
        mut stream: impl AsyncRead + Send + Unpin + 'static,
    ) -> JoinHandle<()> {
        let words = self.clone();
        tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                words.push(&buffer[..count]);
            }
        })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&locked(&self.0).bytes).trim().to_owned()
    }

    pub fn last_line(&self) -> Option<String> {
        self.text().lines().last().map(|line| line.trim().to_owned())
    }
}

/// Gives the reading task a moment to get what a process wrote as it ended.
pub async fn finish_reading(follower: JoinHandle<()>) {
    let _ = tokio::time::timeout(Duration::from_millis(500), follower).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_are_kept() {
        let words = LastWords::default();
        words.push(format!("hunter2{}\nfirst\n", "x".repeat(LastWords::MAX_BYTES - 10)).as_bytes());
        assert_eq!(words.text(), "first");
        words.push(format!("{}hun", "x".repeat(2 * LastWords::MAX_BYTES)).as_bytes());
        words.push(b"ter2\nlast\n");
        assert_eq!(words.text(), "last");
    }
}
