//! The stored form of the ledger: a line with the version, and then a line of JSON for each entry.
//!
//! A run appends as it goes, so that a kill loses at most one state's entries. A later line
//! replaces an earlier one for the same thing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use saltmarsh_host_modules::Result;
use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};

use super::thing::Thing;

const FILE: &str = "ledger";
const VERSION: u32 = 1;

pub type Entries = BTreeMap<Thing, Entry>;

#[derive(Serialize, Deserialize)]
struct FirstLine {
    version: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub thing: Thing,
    /// As a run last left it.
    pub fingerprint: String,
    /// The one before, which an undo may bring back out of the ledger's sight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<String>,
    /// The ID of the state that made it.
    pub state: String,
    /// Those whose highstates declared it when they were last applied.
    pub projects: BTreeSet<String>,
    /// For a service: it was not running before either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub started: bool,
    /// The run that removed it. It counts again if that run is undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned: Option<String>,
}

impl Entry {
    pub fn is_unedited(&self, now: &str) -> bool {
        self.earlier.iter().chain([&self.fingerprint]).any(|it| self.thing.is_unedited(it, now))
    }
}

pub fn exists(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

pub fn read(folder: &Path) -> Result<Entries> {
    let path = folder.join(FILE);
    let refuse = |why: String| Failure::new(format!("the ledger {} {why}", path.display()));
    let stored = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        stored => stored.map_err(|error| refuse(format!("cannot be read: {error}")))?,
    };
    let damaged = |_| refuse("is damaged; remove it to start afresh".into());
    // A crash may have cut the last line short.
    let mut lines = stored.split_inclusive(|byte| *byte == b'\n').filter(|it| it.ends_with(b"\n"));
    match lines.next().map(serde_json::from_slice).transpose().map_err(damaged)? {
        None | Some(FirstLine { version: VERSION }) => {}
        Some(FirstLine { version }) => {
            return Err(refuse(format!("has version {version}, and needs a newer saltmarsh")));
        }
    }
    let entries = lines.map(|line| serde_json::from_slice::<Entry>(line).map_err(damaged));
    entries.map(|entry| entry.map(|it| (it.thing.clone(), it))).collect()
}

fn lines(entries: impl IntoIterator<Item = impl Serialize>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut bytes, &entry)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// The file must end in a whole line, as it does after [`write`].
pub fn append(folder: &Path, entries: &[Entry]) -> io::Result<()> {
    OpenOptions::new().append(true).open(folder.join(FILE))?.write_all(&lines(entries)?)
}

pub fn write(folder: &Path, entries: &Entries) -> io::Result<()> {
    let (path, draft) = (folder.join(FILE), folder.join("ledger.new"));
    if entries.is_empty() {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    }
    let bytes = [lines([FirstLine { version: VERSION }])?, lines(entries.values())?].concat();
    let mut file =
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let written = file.write_all(&bytes).and_then(|()| file.sync_data());
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}
