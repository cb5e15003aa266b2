//! Fetches file contents from the controller: small ones many at a time, large ones as a stream.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::sync::Mutex;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::program::Expected;
use saltmarsh_model::wire::{ByteBuf, ControllerCall, ControllerReply, MAX_PIECE, Piece};
use saltmarsh_model::{Blob, Digest, Failure};

use crate::link::{Link, Pending, wrong_reply};
use crate::sync::locked;

const PIECE: u64 = 512 * 1024;
/// Pieces of a large file that are asked for ahead, to keep a slow link full.
const WINDOW: usize = 8;

pub struct Blobs {
    expected: Vec<Expected>,
    fetched: Mutex<HashMap<Digest, ByteBuf>>,
}

impl Blobs {
    pub fn new(expected: Vec<Expected>) -> Self {
        Self { expected, fetched: Mutex::default() }
    }

    pub fn copy(
        &self,
        blob: Blob,
        sink: &mut dyn Write,
        link: &Link,
        host: &Observer<'_>,
    ) -> Result<()> {
        let mut write = |bytes: &[u8]| {
            sink.write_all(bytes).map_err(|error| Failure::io("cannot write", &error))
        };
        if blob.size <= PIECE {
            let cached = locked(&self.fetched).get(&blob.digest).cloned();
            return write(&cached.map_or_else(|| self.fetch_batch(blob, link, host), Ok)?);
        }
        let mut offsets = (0..blob.size).step_by(PIECE as usize);
        let mut window = VecDeque::new();
        loop {
            window.extend(offsets.by_ref().take(WINDOW - window.len()).map(|offset| {
                let length = PIECE.min(blob.size - offset);
                link.request(ControllerCall::Pieces(vec![Piece {
                    digest: blob.digest,
                    offset,
                    length,
                }]))
            }));
            let Some(pending) = window.pop_front() else { return Ok(()) };
            host.attempt.check()?;
            pieces(pending, host)?.iter().try_for_each(|piece| write(piece))?;
        }
    }

    /// Fetches `blob`, and with it the small files that the coming steps will want.
    fn fetch_batch(&self, blob: Blob, link: &Link, host: &Observer<'_>) -> Result<ByteBuf> {
        let mut wanted = vec![blob];
        let mut room = MAX_PIECE - blob.size;
        for Expected { blob, path } in self.expected.iter().skip_while(|next| next.blob != blob) {
            let is_held = || path.as_ref().is_some_and(|path| host.holds(path, *blob));
            if blob.size > PIECE || wanted.contains(blob) || is_held() {
                continue;
            }
            let Some(left) = room.checked_sub(blob.size) else { break };
            room = left;
            wanted.push(*blob);
        }
        let whole = |blob: &Blob| Piece { digest: blob.digest, offset: 0, length: blob.size };
        let contents =
            pieces(link.request(ControllerCall::Pieces(wanted.iter().map(whole).collect())), host)?;
        let first = contents.first().cloned().ok_or_else(wrong_reply)?;
        if wanted.len() > 1 || locked(&self.fetched).is_empty() {
            *locked(&self.fetched) = wanted.iter().map(|blob| blob.digest).zip(contents).collect();
        }
        Ok(first)
    }
}

fn pieces(pending: Pending<'_>, host: &Observer<'_>) -> Result<Vec<ByteBuf>> {
    match pending.wait(host.attempt)? {
        ControllerReply::Pieces(contents) => Ok(contents),
        _ => Err(wrong_reply()),
    }
}
