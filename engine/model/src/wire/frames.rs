//! A frame is its length, as four bytes with the lowest first, and then the message in postcard.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Appends `message` to `buffer` as a frame.
pub fn encode(message: &impl Serialize, buffer: &mut Vec<u8>) -> io::Result<()> {
    let start = buffer.len();
    buffer.extend([0; 4]);
    postcard::to_io(message, &mut *buffer).map_err(io::Error::other)?;
    let length = u32::try_from(buffer.len() - start - 4).map_err(io::Error::other)?;
    buffer[start..start + 4].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// Waits for a frame from a sender that is trusted. One `buffer` can serve for many.
pub fn read<T: DeserializeOwned>(mut input: impl io::Read, buffer: &mut Vec<u8>) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    buffer.resize(length.max(buffer.len()), 0);
    input.read_exact(&mut buffer[..length])?;
    decode(&buffer[..length])
}

/// Reads a frame's body.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(garbled)
}

pub(super) fn garbled<E>(_: E) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "garbled message")
}
