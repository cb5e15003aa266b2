//! Times a phase for the debug log.

use std::time::Instant;

/// Logs when it is dropped, so a phase that fails is timed too.
pub struct Stopwatch<'a> {
    host: Option<&'a str>,
    phase: &'static str,
    started: Instant,
}

impl<'a> Stopwatch<'a> {
    pub fn start(phase: &'static str) -> Self {
        Self { host: None, phase, started: Instant::now() }
    }

    pub fn for_host(host: &'a str, phase: &'static str) -> Self {
        Self { host: Some(host), phase, started: Instant::now() }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let (phase, seconds) = (self.phase, self.started.elapsed().as_secs_f64());
        match self.host {
            Some(host) => tracing::debug!("{host}: {phase} took {seconds:.3}s"),
            None => tracing::debug!("{phase} took {seconds:.3}s"),
        }
    }
}
