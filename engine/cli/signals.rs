//! Turns Ctrl-C and its kin into requests to stop.

use saltmarsh_fleet::event::Stop;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::exit::Exit;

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
