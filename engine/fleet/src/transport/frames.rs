//! Reads a runner's frames, with limits on their size and on silence.

use std::io::{self, ErrorKind};

use saltmarsh_model::wire;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::time::timeout;

pub async fn read_frame<T: DeserializeOwned>(
    input: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<T> {
    wire::decode(&read_body(input).await?.1)
}

/// Also says whether the frame is packed.
pub async fn read_body(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<(bool, Vec<u8>)> {
    let header = u32::from_le_bytes(read_bytes(input, 4).await?.try_into().unwrap_or_default());
    let length = (header & !wire::PACKED) as usize;
    if length > wire::MAX_FRAME {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "the host sent something that is not ours",
        ));
    }
    Ok((header & wire::PACKED != 0, read_bytes(input, length).await?))
}

/// Any byte is a sign of life, so that a long frame on a slow link is not taken for silence.
async fn read_bytes(input: &mut (impl AsyncBufRead + Unpin), count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < count {
        let available = timeout(wire::CONTROLLER_SILENCE_TIMEOUT, input.fill_buf()).await??;
        let taken = available.len().min(count - bytes.len());
        if taken == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        bytes.extend_from_slice(&available[..taken]);
        input.consume(taken);
    }
    Ok(bytes)
}
