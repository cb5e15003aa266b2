//! Writes frames to a runner, and heartbeats when there are none.

use std::io;
use std::sync::Arc;

use saltmarsh_model::wire::{self, ToRunner};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::budget::{HostBudget, Reservation};

const MAX_BATCH: usize = 64 * 1024;

/// The reservation is held until the bytes are written.
pub type Frame = (Vec<u8>, Reservation);

pub async fn write_frames(
    mut output: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<Frame>,
    budget: Arc<HostBudget>,
) -> io::Result<()> {
    loop {
        let (mut batch, mut reservations) = (Vec::new(), Vec::new());
        match timeout(wire::HEARTBEAT, queue.recv()).await {
            Ok(Some((bytes, reservation))) => (batch, reservations) = (bytes, vec![reservation]),
            Ok(None) => return Ok(()),
            Err(_) => wire::encode(&ToRunner::Heartbeat, &mut batch)?,
        }
        // Small writes that wait on each other stall on Nagle's algorithm, so they go together.
        while batch.len() < MAX_BATCH
            && let Ok((bytes, reservation)) = queue.try_recv()
        {
            batch.extend(bytes);
            reservations.push(reservation);
        }
        let started = Instant::now();
        output.write_all(&batch).await?;
        output.flush().await?;
        budget.note_write(batch.len(), started.elapsed());
    }
}
