//! Sources from web servers, each fetched once for the whole fleet.

use std::collections::HashMap;
use std::fs::File;
use std::io::Seek;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use saltmarsh_model::{Blob, Failure, FailureKind};
use saltmarsh_network_modules::download::{Route, fetch, unfinished};

use crate::locked;

/// The files have no names, so they go with this process however it ends.
#[derive(Default)]
pub struct Downloads(Mutex<HashMap<String, Arc<Slot>>>);

#[derive(Default)]
struct Slot {
    progress: Mutex<Progress>,
    ended: Condvar,
}

#[derive(Default)]
struct Progress {
    is_running: bool,
    /// How the last attempt ended, and whether it was for a source with a hash.
    last: Option<(Found, bool)>,
}

type Found = Result<Option<Arc<Stored>>, Failure>;

struct Stored {
    blob: Blob,
    file: File,
    route: Route,
}

impl Downloads {
    /// The path can be opened for as long as `self` lives. `hashed` says that the caller will
    /// check the file against a hash.
    pub fn fetch(
        &self,
        url: &str,
        hashed: bool,
        deadline: Instant,
    ) -> Result<Option<(Blob, PathBuf)>, Failure> {
        let slot = Arc::clone(locked(&self.0).entry(url.to_owned()).or_default());
        let found = slot.share(hashed, deadline, || store(url, hashed, deadline));
        let Some(stored) = found.unwrap_or_else(|| Err(unfinished(url)))? else { return Ok(None) };
        stored.route.check(url, hashed)?;
        Ok(Some((stored.blob, format!("/proc/self/fd/{}", stored.file.as_raw_fd()).into())))
    }
}

impl Slot {
    /// One caller downloads. The others wait, each until its own deadline, at which it gets `None`.
    /// Only those who waited share a failure, so a `retry` tries again.
    fn share(
        &self,
        hashed: bool,
        deadline: Instant,
        download: impl FnOnce() -> Found,
    ) -> Option<Found> {
        let progress = locked(&self.progress);
        let (has_waited, left) =
            (progress.is_running, deadline.saturating_duration_since(Instant::now()));
        let waited = self.ended.wait_timeout_while(progress, left, |it| it.is_running);
        let (mut progress, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match &progress.last {
            _ if progress.is_running => return None,
            Some((stored @ Ok(Some(_)), _)) => return Some(stored.clone()),
            // This caller may have more time.
            Some((Err(failure), _)) if failure.kind == FailureKind::Stopped => {}
            Some((lacking, was_hashed)) if has_waited && *was_hashed == hashed => {
                return Some(lacking.clone());
            }
            _ => {}
        }
        progress.is_running = true;
        drop(progress);
        let found = download();
        *locked(&self.progress) =
            Progress { is_running: false, last: Some((found.clone(), hashed)) };
        self.ended.notify_all();
        Some(found)
    }
}

fn store(url: &str, hashed: bool, deadline: Instant) -> Found {
    let unstored = |error| Failure::io("cannot keep a download in a temporary file", &error);
    // /tmp is often held in memory.
    let preferred = std::env::var_os("TMPDIR").unwrap_or_else(|| "/var/tmp".into());
    let file = tempfile::tempfile_in(Path::new(&preferred)).or_else(|_| tempfile::tempfile());
    let mut file = file.map_err(unstored)?;
    let Some(route) = fetch(url, hashed, &mut file, deadline)? else { return Ok(None) };
    let blob = file.rewind().and_then(|()| Blob::of_reader(&file)).map_err(unstored)?;
    Ok(Some(Arc::new(Stored { blob, file, route })))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_waiter_gives_up_at_its_own_deadline_and_a_later_caller_tries_again() {
        let (slot, far) = (Slot::default(), Instant::now() + Duration::from_secs(600));
        let first = slot.share(false, far, || {
            let soon = Instant::now() + Duration::from_millis(10);
            assert!(slot.share(false, soon, || panic!("a second download began")).is_none());
            Err(Failure::new("refused"))
        });
        assert!(matches!(first, Some(Err(_))));
        assert!(matches!(slot.share(false, far, || Ok(None)), Some(Ok(None))));
    }
}
