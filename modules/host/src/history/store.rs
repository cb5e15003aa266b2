//! The folder of remembered runs: `history/RUN/log`, with large contents beside it by digest.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use saltmarsh_model::Failure;
use saltmarsh_model::history::{Answer, Heading, Question, Summary};

use super::log::FirstLine;
use super::restore::Undo;
use super::run::Run;
use crate::cache::lock;
use crate::{Attempt, Host, Observer, Result};

pub const LOG: &str = "log";
/// An empty file, which even a full disk mostly has room for.
pub const INCOMPLETE: &str = "incomplete";

#[derive(Clone)]
pub struct Store(PathBuf);

/// The runs that an undo has read, so that each of its steps does not read them again.
#[derive(Default)]
pub struct Opened(Mutex<HashMap<PathBuf, Arc<Run>>>);

impl Store {
    pub fn in_folder(own_folder: &Path) -> Self {
        Self(own_folder.join("history"))
    }

    pub fn answer(&self, question: Question, attempt: &Attempt) -> Result<Answer> {
        let own = Host::default();
        let host = &own.observer(attempt);
        Ok(match question {
            Question::Runs => Answer::Runs(self.summaries()),
            Question::Changed { run, steps } => {
                Answer::Changed(Undo::open(self, &run, host)?.changed_since(&steps, host)?)
            }
            Question::Remains { run } => {
                Answer::Remains(Undo::open(self, &run, host)?.remains(host))
            }
        })
    }

    /// The oldest first.
    pub fn summaries(&self) -> Vec<Summary> {
        let summarize =
            |heading: Heading| match self.folder(&heading.run).and_then(|it| Run::read(&it)) {
                Ok(run) => run.summary(),
                Err(failure) => {
                    Summary { heading, damage: Some(failure.message), ..Summary::default() }
                }
            };
        self.headings().into_iter().map(summarize).collect()
    }

    pub(super) fn open(&self, run: &str, host: &Observer<'_>) -> Result<Arc<Run>> {
        let folder = self.folder(run)?;
        let mut opened = lock(&host.host.history.0);
        if !opened.contains_key(&folder) {
            opened.insert(folder.clone(), Run::read(&folder)?.into());
        }
        Ok(Arc::clone(&opened[&folder]))
    }

    /// The oldest first. A folder without a whole first line is that of a run that never acted.
    pub(super) fn headings(&self) -> Vec<Heading> {
        let mut found = Vec::from_iter(self.folders().into_iter().filter_map(|it| it.1));
        found.sort_by_key(|it| it.serial);
        found.into_iter().map(|it| it.heading).collect()
    }

    pub(super) fn next_serial(&self) -> u64 {
        let serials = self.folders().into_iter().filter_map(|it| Some(it.1?.serial));
        serials.max().map_or(0, |last| last.saturating_add(1))
    }

    fn folders(&self) -> Vec<(PathBuf, Option<FirstLine>)> {
        let heading = |folder: &Path| {
            let line = BufReader::new(File::open(folder.join(LOG)).ok()?).lines().next()?.ok()?;
            serde_json::from_str(&line).ok()
        };
        let folders = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path());
        folders.map(|folder| (folder.clone(), heading(&folder))).collect()
    }

    pub(super) fn folder(&self, run: &str) -> Result<PathBuf> {
        let is_name = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        if run.is_empty() || !run.chars().all(is_name) {
            return Err(Failure::new(format!("`{run}` is not the id of a run")));
        }
        Ok(self.0.join(run))
    }

    pub(super) fn create(&self, folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    /// Forgets the oldest runs but `spared`, until at most `count` others of `size` bytes are left.
    /// Returns their size.
    pub(super) fn prune(&self, spared: &[&str], count: usize, size: u64) -> u64 {
        let is_spared = |folder: &Path| spared.iter().any(|run| folder.ends_with(run));
        let mut others = self.folders();
        others.retain(|(folder, _)| !is_spared(folder));
        others.sort_by_key(|(folder, heading)| {
            std::cmp::Reverse((heading.as_ref().map(|it| it.serial), folder.clone()))
        });
        let (mut total, mut is_full) = (0, false);
        for (place, (folder, heading)) in others.into_iter().enumerate() {
            let own = size_of(&folder);
            is_full |= heading.is_none() || place >= count || total + own > size;
            if is_full {
                // Without its log it is no run, even if this is cut short.
                let _ = fs::remove_file(folder.join(LOG));
                let _ = fs::remove_dir_all(&folder);
            } else {
                total += own;
            }
        }
        total
    }
}

pub fn size_of(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum()
}
