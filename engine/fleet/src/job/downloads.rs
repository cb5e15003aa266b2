//! Sources from web servers, each fetched once for the whole fleet.

use std::collections::HashMap;
use std::fs::File;
use std::io::Seek;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use saltmarsh_model::{Blob, Failure};
use saltmarsh_network_modules::download::download;

use crate::locked;

/// The files have no names, so they go with this process however it ends.
#[derive(Default)]
pub struct Downloads(Mutex<HashMap<String, Arc<Slot>>>);

type Slot = Mutex<Option<(Blob, File)>>;

impl Downloads {
    /// The path can be opened for as long as `self` lives. A failure is not remembered, so that
    /// a `retry`, or a state with more time, tries again.
    pub fn fetch(&self, url: &str, deadline: Instant) -> Result<Option<(Blob, PathBuf)>, Failure> {
        let slot = Arc::clone(locked(&self.0).entry(url.to_owned()).or_default());
        let mut slot = locked(&slot);
        if slot.is_none() {
            *slot = store(url, deadline)?;
        }
        let reopen = |file: &File| format!("/proc/self/fd/{}", file.as_raw_fd()).into();
        Ok(slot.as_ref().map(|(blob, file)| (*blob, reopen(file))))
    }
}

fn store(url: &str, deadline: Instant) -> Result<Option<(Blob, File)>, Failure> {
    let unstored = |error| Failure::io("cannot keep a download in a temporary file", &error);
    // /tmp is often held in memory.
    let preferred = std::env::var_os("TMPDIR").unwrap_or_else(|| "/var/tmp".into());
    let file = tempfile::tempfile_in(Path::new(&preferred)).or_else(|_| tempfile::tempfile());
    let mut file = file.map_err(unstored)?;
    if !download(url, &mut file, deadline)? {
        return Ok(None);
    }
    let blob = file.rewind().and_then(|()| Blob::of_reader(&file)).map_err(unstored)?;
    Ok(Some((blob, file)))
}
