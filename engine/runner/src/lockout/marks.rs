//! The files through which an armed runner and the runner of a new login meet.
//!
//! A request for a proof is an empty file. Whoever removes it decides: the login, that the changes
//! stay, or the timer, that they go.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::history::Store;
use saltmarsh_model::wire::lockout::{Found, Login, TookBack};
use serde::{Deserialize, Serialize};

const MARK: &str = "unproven-";
const NOTE: &str = "took-back";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    note: TookBack,
}

pub fn undo_id(run: &str) -> String {
    format!("{run}-lockout")
}

pub fn set(folder: &Path, run: &str, number: u64) -> Option<PathBuf> {
    let mark = folder.join(format!("{MARK}{run}.{number}"));
    File::create(&mark).ok().map(|_| mark)
}

pub fn is_gone(removal: &io::Result<()>) -> bool {
    removal.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Each with what follows `prefix` in its name.
fn find(folder: &Path, prefix: &str) -> Vec<(PathBuf, String)> {
    let rest = |it: &fs::DirEntry| Some(it.file_name().to_str()?.strip_prefix(prefix)?.to_owned());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.path(), rest(&entry)?))).collect()
}

/// Those of a runner that was killed. It needs the lock.
pub fn remove_stale(folder: &Path) {
    find(folder, MARK).into_iter().for_each(|(mark, _)| drop(fs::remove_file(mark)));
}

/// Without room for the note, the history still shows the undo.
pub fn write_note(folder: &Path, note: &TookBack) {
    if let Ok(stored) = serde_json::to_vec(&Stored { version: VERSION, note: note.clone() }) {
        let _ = crate::store::replace(folder, NOTE, &stored);
    }
}

pub fn read_note(folder: &Path) -> Option<TookBack> {
    let stored: Stored = serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()?;
    (stored.version == VERSION).then_some(stored.note)
}

pub fn remove_note(folder: &Path) {
    let _ = fs::remove_file(folder.join(NOTE));
}

/// Runs in the runner of the new login.
pub fn answer(folder: &Path, login: &Login) -> Found {
    for (mark, number) in find(folder, &format!("{MARK}{}.", login.run)) {
        let Ok(number) = number.parse() else { continue };
        if login.request != Some(number) {
            return Found::Awaits(number);
        } else if fs::remove_file(mark).is_ok() {
            return Found::Kept;
        }
    }
    // Asked first: once the lock is free, the note is final.
    let is_working = is_locked(folder);
    match read_note(folder).filter(|note| note.run == login.run) {
        Some(note) if note.is_finished || !is_working => {
            if login.is_reported {
                remove_note(folder);
            }
            Found::TookBack(note)
        }
        _ if is_working => Found::Working,
        _ => match Store::in_folder(folder).undone_by(&undo_id(&login.run)) {
            Some(run) => Found::TookBack(TookBack { run, ..TookBack::default() }),
            None => Found::Kept,
        },
    }
}

fn is_locked(folder: &Path) -> bool {
    let lock = File::open(folder.join("lock"));
    lock.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_login_that_began_after_the_request_proves_it() {
        let folder = tempfile::tempdir().unwrap();
        let log_in = |run: &str, request| {
            answer(folder.path(), &Login { run: run.into(), request, is_reported: false })
        };
        let mark = set(folder.path(), "a", 4).unwrap();
        assert!(matches!(log_in("a", None), Found::Awaits(4)));
        assert!(matches!(log_in("a", Some(2)), Found::Awaits(4)));
        log_in("b", Some(4));
        assert!(mark.exists());
        assert!(matches!(log_in("a", Some(4)), Found::Kept) && !mark.exists());
    }
}
