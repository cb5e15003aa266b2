//! Tries new logins to one host, until there is something to tell the run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::wire::RUNNER_SILENCE_TIMEOUT;
use saltmarsh_model::wire::lockout::{Found, Login};
use tokio::time::{Instant, sleep};

use crate::{Fleet, locked};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The pauses grow, as a host may ban an address that keeps failing.
const MAX_PAUSE: Duration = Duration::from_secs(8);
/// What a host that cannot be reached is given for its undo.
const UNDO_TIME: Duration = Duration::from_secs(30);
/// A host is not trusted to stop saying that it is at work.
const MAX_WORK: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Logins {
    pub fleet: Arc<Fleet>,
    pub host: usize,
    /// The run's id, if the host is to take it back without a proof.
    pub run: Option<String>,
    pub timeout: Duration,
    /// Why the last one failed.
    pub refusal: Arc<Mutex<Option<String>>>,
}

impl Logins {
    /// `None` if none succeeded within `limit`.
    pub async fn first(
        &self,
        limit: Duration,
        request: Option<u64>,
        is_reported: bool,
    ) -> Option<Found> {
        let (mut began, mut pause) = (None, FIRST_PAUSE);
        loop {
            let turn = self.fleet.turn_to_log_in(self.host).await;
            let began = *began.get_or_insert_with(Instant::now);
            let login = self.run.clone().map(|run| Login { run, request, is_reported });
            match self.fleet.log_in(self.host, login).await {
                Ok(found) => return Some(found),
                Err(cause) => *locked(&self.refusal) = Some(cause),
            }
            drop(turn);
            let left = limit.checked_sub(began.elapsed())?;
            sleep(pause.min(left / 2).max(FIRST_PAUSE)).await;
            pause = (pause * 2).min(MAX_PAUSE);
        }
    }

    /// After the run's connection is lost: proves a login if there is one, or learns that the
    /// host has gone back.
    pub async fn inquire(&self) -> Option<Found> {
        let slack = self.run.as_ref().map(|_| RUNNER_SILENCE_TIMEOUT + UNDO_TIME);
        let limit = self.timeout.saturating_add(slack.unwrap_or_default());
        let (began, mut request) = (Instant::now(), None);
        while began.elapsed() < MAX_WORK {
            match self.first(limit, request, true).await? {
                Found::Awaits(number) if request.is_none() => request = Some(number),
                Found::Awaits(_) | Found::Working => {
                    request = None;
                    sleep((self.timeout / 4).min(MAX_PAUSE / 4)).await;
                }
                found => return Some(found),
            }
        }
        None
    }
}
