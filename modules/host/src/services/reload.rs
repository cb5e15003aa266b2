//! Has systemd read its units again: at once, or after `enable` and `disable` only when something
//! could notice.
//!
//! Any program could, so every command comes by here. A file notes the reload that is owed, for the
//! next run if this one is killed. A boot makes up for the reload, and empties /run.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use saltmarsh_model::FailureKind;

use super::systemctl;
use crate::cache::lock;
use crate::{Attempt, Result};

const NOTE: &str = "/run/saltmarsh-reload-owed";

/// There is a run, whose end will make up for the reload.
static MAY_PUT_OFF: AtomicBool = AtomicBool::new(false);
static IS_DUE: AtomicBool = AtomicBool::new(false);
/// Held during a reload and while links change, so that parallel states wait for either.
static BUSY: Mutex<()> = Mutex::new(());

/// For the start of a changing run. It takes over the reload that a killed run has left.
pub fn put_off_reloads() {
    let is_root = rustix::process::geteuid().is_root();
    MAY_PUT_OFF.store(is_root, SeqCst);
    IS_DUE.store(is_root && is_owed(), SeqCst);
}

/// For the end of that run.
pub fn finish_reloads(attempt: &Attempt) -> Result<()> {
    MAY_PUT_OFF.store(false, SeqCst);
    catch_up(attempt)
}

/// Whether systemd's idea of which units are enabled may be out of date.
pub(super) fn is_owed() -> bool {
    Path::new(NOTE).exists()
}

/// Makes the reload that this run has put off, if there is one. If systemd refuses it, that is
/// no failure of whatever comes next, and the note stays for the next run.
pub(crate) fn catch_up(attempt: &Attempt) -> Result<()> {
    if !IS_DUE.load(SeqCst) {
        return Ok(());
    }
    let _busy = lock(&BUSY);
    match IS_DUE.load(SeqCst).then(|| perform(attempt)) {
        Some(Err(failure)) if failure.kind == FailureKind::Stopped => Err(failure),
        Some(Err(failure)) => {
            IS_DUE.store(false, SeqCst);
            let text = format!("systemd has not read which units are enabled: {failure}");
            attempt.supervisor().warn(&text);
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn now(attempt: &Attempt) -> Result<()> {
    let _busy = lock(&BUSY);
    perform(attempt)
}

/// Runs `change`, which alters the links of units without telling systemd.
pub(super) fn after<T>(attempt: &Attempt, change: impl FnOnce() -> Result<T>) -> Result<T> {
    // In an image that is being built, there is no systemd to tell.
    if !Path::new("/run/systemd/system").exists() {
        return change();
    }
    let _busy = lock(&BUSY);
    if MAY_PUT_OFF.load(SeqCst) && fs::write(NOTE, "").is_ok() {
        IS_DUE.store(true, SeqCst);
        return change();
    }
    let changed = change()?;
    perform(attempt).map(|()| changed)
}

fn perform(attempt: &Attempt) -> Result<()> {
    let command = systemctl().arg("daemon-reload");
    command.run_before_reload(attempt)?.checked(&command)?;
    IS_DUE.store(false, SeqCst);
    let _ = fs::remove_file(NOTE);
    Ok(())
}
