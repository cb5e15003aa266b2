//! Turns Ctrl-C and its kin into requests to stop.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use saltmarsh_fleet::event::Stop;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::exit::Exit;

static RECEIVED: AtomicUsize = AtomicUsize::new(0);
static CANCELLED: AtomicBool = AtomicBool::new(false);

/// How many signals have come.
pub fn received() -> usize {
    RECEIVED.load(Ordering::Relaxed)
}

/// Whether one has asked for more than a drain.
pub fn has_cancelled() -> bool {
    CANCELLED.load(Ordering::Relaxed)
}

/// The first Ctrl-C drains and the second cancels, as TERM and HUP do at once. One more leaves
/// without waiting; the runners then stop by themselves.
pub fn listen() -> std::io::Result<mpsc::Receiver<Stop>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Under nohup, a hangup is meant to pass us by.
    let mut hangup =
        (!is_ignored(SignalKind::hangup())).then(|| signal(SignalKind::hangup())).transpose()?;
    let (stops, receiver) = mpsc::channel(2);
    tokio::spawn(async move {
        let mut last = None;
        loop {
            let gentle = tokio::select! {
                _ = interrupt.recv() => true,
                _ = terminate.recv() => false,
                Some(()) = async { hangup.as_mut()?.recv().await } => false,
            };
            let stop = match last {
                None if gentle => Stop::Drain,
                None | Some(Stop::Drain) => Stop::Cancel,
                Some(_) => std::process::exit(Exit::Interrupted as i32),
            };
            last = Some(stop);
            RECEIVED.fetch_add(1, Ordering::Relaxed);
            CANCELLED.store(stop == Stop::Cancel, Ordering::Relaxed);
            let _ = stops.try_send(stop);
        }
    });
    Ok(receiver)
}

fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (kind.as_raw_value() - 1) & 1 == 1)
}
