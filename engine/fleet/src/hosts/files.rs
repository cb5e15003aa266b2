//! Files that are read from a host piece by piece: `host://` sources, and `fetch`.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use saltmarsh_model::wire::{FileFacts, HostCall, HostReply};
use saltmarsh_model::{Failure, Value};

use super::Fleet;
use crate::link::{Link, wrong_answer};
use crate::workers;

const SCHEME: &str = "host://";
pub const PIECE: u64 = 512 * 1024;
const PIECES_AHEAD: usize = 4;
const PIECE_TIMEOUT: Duration = Duration::from_secs(120);

/// The host's id and the path, if `url` is a `host://` one. The path may be empty.
pub fn split_url(url: &str) -> Option<(&str, &Path)> {
    let rest = url.strip_prefix(SCHEME)?;
    let (id, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((id, Path::new(path)))
}

pub struct HostFile {
    link: Arc<Link>,
    id: String,
    path: PathBuf,
    pub facts: FileFacts,
}

impl Fleet {
    /// `None` if there is no such file.
    pub(crate) async fn open_file(
        self: &Arc<Self>,
        host: usize,
        path: &Path,
        timeout: Duration,
    ) -> Result<Option<HostFile>, Failure> {
        self.reach(host).await?;
        let link = Arc::clone(self.link(host).ok_or_else(|| Failure::new("no host is connected"))?);
        let HostReply::File(facts) = link.ask(HostCall::DescribeFile(path.into()), timeout).await?
        else {
            return Err(wrong_answer());
        };
        let id = self.host(host).id.clone();
        Ok(facts.map(|facts| HostFile { link, id, path: path.into(), facts }))
    }
}

impl HostFile {
    pub async fn piece(&self, offset: u64, length: u64) -> Result<Vec<u8>, Failure> {
        let question = HostCall::ReadPiece { path: self.path.clone(), offset, length };
        match self.link.ask_value(question, PIECE_TIMEOUT).await {
            Ok(Value::Bytes(bytes)) if bytes.len() as u64 == length => Ok(bytes),
            Ok(_) => Err(wrong_answer()),
            Err(failure) => Err(Failure::new(format!("{}: {failure}", self.id))),
        }
    }

    pub fn pieces(&self) -> impl Stream<Item = Result<Vec<u8>, Failure>> {
        let size = self.facts.blob.size;
        stream::iter((0..size).step_by(PIECE as usize))
            .map(move |offset| self.piece(offset, PIECE.min(size - offset)))
            .buffered(PIECES_AHEAD)
    }
}

/// For a worker thread, which may block.
pub struct Reader {
    pub file: Arc<HostFile>,
    pub position: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (file, offset) = (Arc::clone(&self.file), self.position);
        let length =
            file.facts.blob.size.saturating_sub(offset).min(PIECE).min(buffer.len() as u64);
        let piece = workers::wait(async move { file.piece(offset, length).await });
        let piece = piece.ok_or_else(|| io::Error::other("the read was abandoned"))?;
        let piece = piece.map_err(|failure| io::Error::other(failure.message))?;
        buffer[..piece.len()].copy_from_slice(&piece);
        self.position += length;
        Ok(piece.len())
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.file.facts.blob.size.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
