//! Files with holes in a PAX archive, as GNU tar and bsdtar write them.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const BLOCK: u64 = 512;
const MAX_PIECES: u64 = 1 << 20;

/// What a member's extended header says about its holes.
pub(super) struct Layout {
    /// The member's own name is a stand-in.
    pub name: Option<PathBuf>,
    size: u64,
    /// Offsets and lengths, in turn. In format 1.0 they come before the member's data.
    map: Option<Vec<u64>>,
}

impl Layout {
    pub fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Option<Self>> {
        let (mut name, mut size, mut map) = (None, None, Some(Vec::new()));
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value_bytes();
            match record.key_bytes().strip_prefix(b"GNU.sparse.") {
                Some(b"name") => name = Some(OsStr::from_bytes(value).into()),
                Some(b"size" | b"realsize") => size = Some(number(value)?),
                Some(b"major") if value == b"1" => map = None,
                Some(b"map" | b"offset" | b"numbytes") => {
                    let numbers = value.split(|byte| *byte == b',').map(number);
                    map.get_or_insert_default().extend(numbers.collect::<io::Result<Vec<_>>>()?);
                }
                _ => {}
            }
        }
        Ok(size.map(|size| Self { name, size, map }))
    }

    /// The whole file, with zeros in its holes.
    pub fn fill<R: Read>(self, mut data: R) -> io::Result<Filled<R>> {
        let map = self.map.map_or_else(|| read_map(&mut data), Ok)?;
        let (mut stretches, mut end) = (VecDeque::new(), 0_u64);
        for piece in map.chunks(2).chain([[self.size, 0].as_slice()]) {
            let &[offset, length] = piece else { return Err(damaged()) };
            stretches
                .extend([(true, offset.checked_sub(end).ok_or_else(damaged)?), (false, length)]);
            end = offset.checked_add(length).ok_or_else(damaged)?;
        }
        Ok(Filled { data, stretches })
    }
}

pub(super) struct Filled<R> {
    data: R,
    /// Whether each is a hole, and how much of it is left.
    stretches: VecDeque<(bool, u64)>,
}

impl<R: Read> Read for Filled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stretches.pop_front_if(|(_, left)| *left == 0).is_some() {}
        let Some((is_hole, left)) = self.stretches.front_mut() else { return Ok(0) };
        let count = buffer.len().min(usize::try_from(*left).unwrap_or(usize::MAX));
        if *is_hole {
            buffer[..count].fill(0)
        } else {
            self.data.read_exact(&mut buffer[..count])?
        }
        *left -= count as u64;
        Ok(count)
    }
}

/// The number of pieces, and then the map: a number a line, padded to a whole block.
fn read_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let mut used = 0;
    let mut next = || {
        let (mut line, mut byte) = (Vec::new(), [0]);
        while byte != *b"\n" && line.len() < 32 {
            data.read_exact(&mut byte)?;
            line.extend(byte);
        }
        used += line.len() as u64;
        number(line.trim_ascii_end())
    };
    let pieces = Some(next()?).filter(|pieces| *pieces <= MAX_PIECES).ok_or_else(damaged)?;
    let map = (0..2 * pieces).map(|_| next()).collect::<io::Result<_>>()?;
    io::copy(&mut data.take(used.next_multiple_of(BLOCK) - used), &mut io::sink())?;
    Ok(map)
}

fn number(digits: &[u8]) -> io::Result<u64> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or_else(damaged)
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the map of a file with holes is damaged")
}
