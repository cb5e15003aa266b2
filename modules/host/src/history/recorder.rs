//! One run's place in the history, and what it keeps there within the limits on size.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use saltmarsh_model::Failure;
use saltmarsh_model::history::{Note, Remember};

use super::files::Shape;
use super::log::{FirstLine, Line, Snapshot, VERSION};
use super::store::{LOG, Store};
use super::writer::{Writer, sync_folder};
use crate::cache::lock;
use crate::files::cannot;
use crate::{Observer, Result};

/// Larger contents get a file of their own.
const INLINE: u64 = 64 * 1024;

/// One run's. It touches the disk only once something acts.
pub struct Recorder {
    pub(super) store: Store,
    pub(super) remember: Remember,
    pub(super) open: Mutex<Option<Writer>>,
}

impl Recorder {
    pub fn new(store: Store, remember: Remember) -> Self {
        Self { store, remember, open: Mutex::default() }
    }

    /// The most bytes that one run can keep.
    pub fn limit(&self) -> u64 {
        self.remember.size
    }

    /// An undo still reads the history when it is not to be remembered itself.
    pub(super) fn is_off(&self) -> bool {
        self.remember.runs == 0
    }

    /// Whether this run has anything in the history, also from before a reboot.
    pub fn has_acted(&self) -> bool {
        self.store.folder(&self.remember.heading.run).is_ok_and(|it| it.join(LOG).exists())
    }

    /// At the end of a run: what its commands have since done to its files is its own work too.
    pub fn seal(&self, host: &Observer<'_>) {
        if let Some(open) = lock(&self.open).as_mut() {
            open.seal(self.remember.heading.undoes.is_some(), host);
        }
    }

    /// Runs `write` on the open log. If it fails, the log is as before, and marked incomplete.
    pub(super) fn write<T>(
        &self,
        note: &Note,
        write: impl FnOnce(&mut Writer, usize, &mut Vec<Line>) -> Result<T>,
    ) -> Result<T> {
        let mut slot = lock(&self.open);
        let open = match &mut *slot {
            Some(open) => open,
            None => slot.insert(self.begin_run()?),
        };
        let key = (note.visitor.clone(), note.number);
        let known = open.steps.get(&key).copied();
        let step = known.unwrap_or(open.next_step);
        let mut lines = Vec::from_iter(known.is_none().then(|| Line::Step(note.clone())));
        let result = write(open, step, &mut lines)?;
        open.append(&lines, true)?;
        open.next_step += usize::from(open.steps.insert(key, step).is_none());
        Ok(result)
    }

    /// After a reboot, the run goes on in the log that it began.
    fn begin_run(&self) -> Result<Writer> {
        let Remember { heading, runs, size } = &self.remember;
        let folder = self.store.folder(&heading.run)?;
        let serial = self.store.next_serial();
        let others =
            self.store.prune(&self.spared(), runs.saturating_sub(self.spared().len()), *size);
        self.store.create(&folder).map_err(cannot("create", &folder))?;
        let first = FirstLine { version: VERSION, serial, heading: heading.clone() };
        Writer::open(folder, first, others)
    }

    /// An undo must not push out the run that it is reading.
    fn spared(&self) -> Vec<&str> {
        let heading = &self.remember.heading;
        std::iter::once(heading.run.as_str()).chain(heading.undoes.as_deref()).collect()
    }

    /// Keeps a file's contents, unless there is no room. Returns whether they are kept.
    pub(super) fn keep(
        &self,
        open: &mut Writer,
        path: &Path,
        was: &Snapshot,
        lines: &mut Vec<Line>,
        host: &Observer<'_>,
    ) -> Result<bool> {
        let Some(Shape::File { digest, size }) = was.shape() else { return Ok(true) };
        let needed = open.size + if *size <= INLINE { size * 4 / 3 } else { *size };
        if open.digests.contains(digest) || needed > self.limit() {
            return Ok(open.digests.contains(digest));
        }
        if needed + open.others > self.limit() {
            open.others = self.store.prune(&self.spared(), usize::MAX, self.limit() - needed);
        }
        let contents = host.contents_of(path)?;
        if contents.blob().digest.to_string() != *digest {
            return Err(Failure::new(format!(
                "{} changed while it was being kept",
                path.display()
            )));
        } else if *size <= INLINE {
            lines.push(Line::Contents {
                digest: digest.clone(),
                bytes: BASE64_STANDARD.encode(host.read(&contents)?),
            });
        } else {
            let (draft, kept) = (open.folder.join("draft"), open.folder.join(digest));
            let copy = || {
                let file = OpenOptions::new()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(0o600)
                    .open(&draft);
                let mut file = file.map_err(cannot("write", &draft))?;
                host.stream(&contents, &mut file)?;
                file.sync_data()
                    .and_then(|()| fs::rename(&draft, &kept))
                    .map_err(cannot("write", &kept))
            };
            copy().inspect_err(|_| drop(fs::remove_file(&draft)))?;
            sync_folder(&open.folder)?;
        }
        open.size = needed;
        open.digests.insert(digest.clone());
        Ok(true)
    }
}
