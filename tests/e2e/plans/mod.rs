//! The plan is a promise: forecasts, saved plans, secrets, run records and their pages.

mod forecasts;
mod formats;
mod hostile;
mod pages;
mod promises;
mod property;
mod records;
mod redaction;
mod saved;
mod secrets;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Everything below `folder`: its mode, its time of change, and its contents or target.
fn disk(folder: &Path) -> BTreeMap<PathBuf, (u32, i64, Vec<u8>)> {
    let entry = |path: PathBuf| {
        let found = path.symlink_metadata().unwrap();
        let target = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        let contents =
            target.or_else(|_| if found.is_file() { std::fs::read(&path) } else { Ok(Vec::new()) });
        (path, (found.mode(), found.ctime_nsec(), contents.unwrap()))
    };
    walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|found| entry(found.unwrap().into_path()))
        .collect()
}
