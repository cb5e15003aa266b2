//! Runs work against a deadline that the work itself may never notice.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use saltmarsh_host_modules::process::GRACE;
use saltmarsh_host_modules::{Attempt, Result};
use saltmarsh_model::Failure;

const POLL: Duration = Duration::from_millis(100);
/// How long work that runs no command gets to notice that its attempt is over.
const STOP_TIMEOUT: Duration = Duration::from_millis(700);

/// A blocked system call cannot be timed out from inside, so `work` gets a thread of its own,
/// which is left behind if need be. The attempt is then cancelled, so it can change no more.
pub fn within<T: Send + 'static>(
    attempt: &Attempt,
    work: impl FnOnce(&Attempt) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (finished, result) = channel();
    let own_attempt = attempt.clone();
    crate::threads::start(move || drop(finished.send(work(&own_attempt))))?;

    let last_moment = Instant::now() + attempt.remaining() + GRACE + Duration::from_secs(2);
    let mut last_excused = Instant::now();
    loop {
        match result.recv_timeout(POLL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::new("saltmarsh met an internal error; please report it"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if attempt.check().is_ok() || attempt.is_running_command() {
            last_excused = Instant::now();
        }
        if last_excused.elapsed() > STOP_TIMEOUT || Instant::now() > last_moment {
            attempt.cancel();
            let stuck = || "it is stuck in a system call, as on a dead mount".to_owned();
            return Err(Failure::stopped(attempt.waiting_for().unwrap_or_else(stuck)));
        }
    }
}
