//! A run's log, open for writing. After a failure or a crash it still ends with a whole entry.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::log::{FirstLine, Line, Snapshot, Subject, whole_lines};
use super::run::Run;
use super::store::{self, LOG};
use crate::files::cannot;
use crate::{Observer, Result};

/// Zeros that are written ahead. A sync is much quicker if the log does not have to grow for it.
const PADDING: usize = 32 * 1024;

pub struct Writer {
    pub folder: PathBuf,
    log: File,
    /// The length of the log up to its last whole entry.
    length: u64,
    /// The same with the zeros after it.
    padded: u64,
    /// The bytes of this run, and of the others that may be forgotten to make room.
    pub size: u64,
    pub others: u64,
    /// By visitor and number.
    pub steps: HashMap<(Option<String>, usize), usize>,
    pub next_step: usize,
    pub digests: HashSet<String>,
    /// The steps whose etcd keys are kept.
    pub with_keys: HashSet<usize>,
    /// For each subject, the last step that changed it, and the stamp that this left on a file.
    subjects: HashMap<Subject, (usize, Option<Stamp>)>,
}

type Stamp = (u64, i64, i64);

impl Drop for Writer {
    fn drop(&mut self) {
        if self.padded > self.length {
            self.trim();
        }
    }
}

impl Writer {
    /// `first` is written only if the log is new.
    pub fn open(folder: PathBuf, first: FirstLine, others: u64) -> Result<Self> {
        let path = folder.join(LOG);
        let log =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let log = log.map_err(cannot("write", &path))?;
        let stored = fs::read(&path).map_err(cannot("read", &path))?;
        let length = whole_lines(&stored).len() as u64;
        log.set_len(length).map_err(cannot("write", &path))?;
        let next_step = if length == 0 { 0 } else { Run::read(&folder)?.steps.len() };
        let (steps, digests, with_keys, subjects) = Default::default();
        let size = store::size_of(&folder);
        let mut open = Self {
            folder,
            log,
            length,
            padded: length,
            size,
            others,
            steps,
            next_step,
            digests,
            with_keys,
            subjects,
        };
        if length == 0 {
            open.append(&[first], false)?;
            open.folder.ancestors().take(3).try_for_each(sync_folder)?;
        }
        Ok(open)
    }

    /// Notes the subjects that have moved since their last action.
    pub fn seal(&mut self, in_undo: bool, host: &Observer<'_>) {
        let moved = (self.subjects.iter())
            .filter(|(subject, (_, left))| stamp(subject) != *left || subject.may_drift(in_undo));
        let moved = Vec::from_iter(moved.map(|(subject, (step, _))| (subject.clone(), *step)));
        self.note_left(moved, host);
        self.trim();
    }

    pub fn append(&mut self, lines: &[impl serde::Serialize], durably: bool) -> Result<()> {
        let mut bytes = Vec::new();
        let mut write = || {
            for line in lines {
                serde_json::to_writer(&mut bytes, line)?;
                bytes.push(b'\n');
            }
            let end = self.length + bytes.len() as u64;
            if end > self.padded {
                self.log.write_all_at(&[0; PADDING], end)?;
                self.padded = end + PADDING as u64;
            }
            self.log.write_all_at(&bytes, self.length)?;
            if durably { self.log.sync_data() } else { Ok(()) }
        };
        if let Err(error) = write() {
            self.trim();
            // Contents among these lines are lost with them.
            self.digests.clear();
            return Err(cannot("write", &self.folder.join(LOG))(error));
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn trim(&mut self) {
        let _ = self.log.set_len(self.length);
        self.padded = self.length;
    }

    /// Subjects that have already changed, each as it was and as it is.
    pub fn note_found(&mut self, step: usize, found: Vec<(Subject, Snapshot, Snapshot)>) {
        let mut lines = Vec::new();
        for (subject, was, left) in &found {
            lines.push(Line::Before {
                step,
                subject: subject.clone(),
                was: was.clone(),
                goal: None,
            });
            lines.push(Line::After { step, subject: subject.clone(), left: left.clone() });
        }
        lines.push(Line::AtStake { step, words: None });
        if self.append(&lines, !found.is_empty()).is_ok() {
            self.subjects.extend(found.into_iter().map(|it| (it.0, (step, None))));
        }
    }

    /// Not synced: without these lines, an undo goes by the action's goal.
    pub fn note_left(&mut self, subjects: Vec<(Subject, usize)>, host: &Observer<'_>) {
        let mut lines = Vec::new();
        for (subject, step) in subjects {
            self.subjects.insert(subject.clone(), (step, stamp(&subject)));
            lines.extend(subject.look(host).ok().map(|left| Line::After { step, subject, left }));
        }
        let _ = self.append(&lines, false);
    }
}

fn stamp(subject: &Subject) -> Option<Stamp> {
    let (Subject::File(path) | Subject::Access(path)) = subject else { return None };
    fs::symlink_metadata(path).ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|it| it.sync_all()).map_err(cannot("sync", folder))
}
