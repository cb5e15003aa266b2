//! The debts of a long journal that have been paid since it was written.
//!
//! The first line names the journal by its hash, and each later one is the place of a debt in it.
//! Whatever cannot be read counts as unpaid, which costs a restart too many and never one too few.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use saltmarsh_model::Digest;

use crate::store;

const FILE: &str = "journal.paid";

pub struct Paid {
    folder: PathBuf,
    heading: String,
    /// It is made by the first payment.
    file: Option<File>,
}

fn heading(journal: &[u8]) -> String {
    format!("{{\"version\":1,\"journal\":\"{}\"}}\n", Digest::of(journal))
}

impl Paid {
    pub fn new(folder: &Path, journal: &[u8]) -> Self {
        Self { folder: folder.to_owned(), heading: heading(journal), file: None }
    }

    /// After a failure it must not be used again, as its last line may be torn.
    pub fn add(&mut self, places: &BTreeSet<usize>) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                store::replace(&self.folder, FILE, self.heading.as_bytes())?;
                self.file.insert(OpenOptions::new().append(true).open(self.folder.join(FILE))?)
            }
        };
        let lines: String = places.iter().map(|place| format!("{place}\n")).collect();
        file.write_all(lines.as_bytes()).and_then(|()| file.sync_data())
    }
}

pub fn read(folder: &Path, journal: &[u8]) -> BTreeSet<usize> {
    let text = fs::read_to_string(folder.join(FILE)).unwrap_or_default();
    let lines = text.strip_prefix(&heading(journal)).unwrap_or_default().split_inclusive('\n');
    lines.map_while(|line| line.strip_suffix('\n')?.parse().ok()).collect()
}

pub fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_file(folder.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| File::open(folder)?.sync_all()),
    }
}
