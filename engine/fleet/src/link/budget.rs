//! Limits the bytes that wait in memory to be written to hosts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_FLEET_BYTES: usize = 64 << 20;
/// Slow hosts hold their bytes for long, so they may take only a part of the budget.
const MAX_SLOW_BYTES: usize = MAX_FLEET_BYTES / 2;
/// Enough to read one piece of a file while another is written. A larger message goes alone.
const MAX_HOST_BYTES: usize = 1 << 20;
/// A message of up to this size does not queue behind the fleet's file contents.
const SMALL_MESSAGE: usize = 4096;
const MAX_SMALL_MESSAGES: usize = 16;
/// A host that takes longer than this for one message counts as slow.
const SLOW_WRITE: Duration = Duration::from_secs(1);

/// Shared by all hosts.
#[derive(Clone)]
pub struct Budget {
    all: Arc<Semaphore>,
    slow: Arc<Semaphore>,
}

/// One host's access to the budget.
pub struct HostBudget {
    fleet: Budget,
    bytes: Arc<Semaphore>,
    small_messages: Arc<Semaphore>,
    is_slow: AtomicBool,
}

/// Room for one message, until this is dropped.
#[derive(Default)]
pub struct Reservation(Vec<OwnedSemaphorePermit>);

impl Budget {
    pub fn new() -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        Self { all: permits(MAX_FLEET_BYTES), slow: permits(MAX_SLOW_BYTES) }
    }

    pub fn for_host(&self) -> HostBudget {
        HostBudget {
            fleet: self.clone(),
            bytes: Arc::new(Semaphore::new(MAX_HOST_BYTES)),
            small_messages: Arc::new(Semaphore::new(MAX_SMALL_MESSAGES)),
            is_slow: AtomicBool::new(false),
        }
    }
}

impl HostBudget {
    /// The host's own share comes first, so that a stalled host waits outside the fleet's queue.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let mut reservation = Reservation::default();
        if bytes <= SMALL_MESSAGE {
            reservation.take(&self.small_messages, 1).await;
            return reservation;
        }
        reservation.take(&self.bytes, bytes.min(MAX_HOST_BYTES)).await;
        let bytes = bytes.min(MAX_SLOW_BYTES);
        if self.is_slow.load(Ordering::Relaxed) {
            reservation.take(&self.fleet.slow, bytes).await;
        }
        reservation.take(&self.fleet.all, bytes).await;
        reservation
    }

    pub fn note_write(&self, bytes: usize, took: Duration) {
        if bytes > SMALL_MESSAGE {
            self.is_slow.store(took > SLOW_WRITE, Ordering::Relaxed);
        }
    }
}

impl Reservation {
    async fn take(&mut self, from: &Arc<Semaphore>, count: usize) {
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        self.0.extend(Arc::clone(from).acquire_many_owned(count).await);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const PIECE: usize = 512 * 1024;

    /// Everything that `host` can reserve without waiting.
    fn exhaust(host: &HostBudget, bytes: usize) -> Vec<Reservation> {
        std::iter::from_fn(|| host.reserve(bytes).now_or_never()).collect()
    }

    #[test]
    fn a_host_that_never_reads_holds_only_its_share() {
        let budget = Budget::new();
        assert_eq!(exhaust(&budget.for_host(), PIECE).len(), 2);
        assert_eq!(exhaust(&budget.for_host(), 8 * PIECE).len(), 1);
        assert_eq!(exhaust(&budget.for_host(), 0).len(), MAX_SMALL_MESSAGES);
    }

    #[test]
    fn slow_hosts_leave_half_of_the_budget_to_the_others() {
        let budget = Budget::new();
        let thousand_hosts = |took| -> Vec<Reservation> {
            let hosts = (0..1000).map(|_| budget.for_host());
            let hosts = hosts.inspect(|host| host.note_write(PIECE, took));
            hosts.flat_map(|host| exhaust(&host, PIECE)).collect()
        };
        let (slow, quick) = (thousand_hosts(2 * SLOW_WRITE), thousand_hosts(Duration::ZERO));
        assert_eq!([slow.len() * PIECE, quick.len() * PIECE], [MAX_FLEET_BYTES / 2; 2]);
        assert!(budget.for_host().reserve(SMALL_MESSAGE).now_or_never().is_some());
    }
}
