//! A host's ledger during one program, or one question.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use saltmarsh_host_modules::history::Store;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Failure;
use saltmarsh_model::wire::orphans::{Highstate, Orphan};

use super::declared::Declared;
use super::store::{self, Entries, Entry};
use super::thing::Thing;

/// It reads its file only when it must, and writes it only if something has changed.
pub struct Ledger {
    folder: PathBuf,
    /// Other runs note nothing new, but keep the fingerprints true.
    pub(super) highstate: Option<Highstate>,
    /// This run's id, if it can be undone.
    pub(super) run: Option<String>,
    open: Mutex<Option<Open>>,
    as_written: OnceLock<Declared>,
    resolved: OnceLock<Declared>,
}

struct Open {
    entries: Entries,
    /// This run has written the file, so it can be appended to.
    is_whole: bool,
}

impl Ledger {
    pub fn new(folder: &Path, highstate: Option<Highstate>, run: Option<String>) -> Self {
        let (open, as_written, resolved) = Default::default();
        Self { folder: folder.into(), highstate, run, open, as_written, resolved }
    }

    pub fn orphans(&self, host: &Observer<'_>) -> Result<Vec<Orphan>> {
        let mut found = Vec::new();
        for entry in self.entries()?.into_iter().filter(|it| self.is_orphan(it, host)) {
            // What cannot be looked at is listed, and its removal will say why.
            if !matches!(entry.thing.look(host), Ok(None)) {
                found.push(entry.thing);
            }
        }
        // What is in a folder goes before the folder.
        let first = found.partition_point(|it| *it < Thing::Path(PathBuf::new()));
        let paths = found.iter().filter(|it| matches!(it, Thing::Path(_))).count();
        found[first..first + paths].sort_by_key(|it| Reverse(it.clone()));
        let orphan = |thing: Thing| {
            Some(Orphan { key: serde_json::to_string(&thing).ok()?, words: thing.to_string() })
        };
        Ok(found.into_iter().filter_map(orphan).collect())
    }

    /// At the end of a whole highstate: notes which projects declare what, and drops what is gone.
    pub fn settle(&self, host: &Observer<'_>) -> Result<()> {
        let Some(Highstate { project, claims: Some(_) }) = &self.highstate else { return Ok(()) };
        let (mut changed, mut gone) = (Vec::new(), Vec::new());
        for old in self.entries()? {
            let mut entry = old.clone();
            match entry.pruned.as_ref().map(|run| self.history().is_undone(run)) {
                Some(Some(false)) => continue,
                Some(None) => gone.push(entry.thing.clone()),
                Some(Some(true)) | None => entry.pruned = None,
            }
            if self.is_declared(&entry.thing, host) {
                entry.projects.insert(project.clone());
            } else if entry.projects.len() > 1 {
                entry.projects.remove(project);
            } else if entry.projects.contains(project) && matches!(entry.thing.look(host), Ok(None))
            {
                gone.push(entry.thing.clone());
            }
            changed.extend((entry != old).then_some(entry));
        }
        self.update(changed, &gone)
    }

    pub(super) fn is_orphan(&self, entry: &Entry, host: &Observer<'_>) -> bool {
        let Some(Highstate { project, claims: Some(_) }) = &self.highstate else { return false };
        entry.projects.iter().eq([project])
            && !self.is_declared(&entry.thing, host)
            && entry.pruned.as_ref().is_none_or(|run| self.history().is_undone(run) == Some(true))
    }

    pub(super) fn is_needed(&self, thing: &Thing) -> bool {
        self.declared(None).needed.contains(thing)
    }

    fn is_declared(&self, thing: &Thing, host: &Observer<'_>) -> bool {
        self.declared(None).covers(thing) || self.declared(Some(host)).covers(thing)
    }

    fn declared(&self, host: Option<&Observer<'_>>) -> &Declared {
        let claims =
            self.highstate.as_ref().and_then(|it| it.claims.as_deref()).unwrap_or_default();
        let slot = if host.is_some() { &self.resolved } else { &self.as_written };
        slot.get_or_init(|| Declared::new(claims, host))
    }

    fn history(&self) -> Store {
        Store::in_folder(&self.folder)
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        self.with_open(|open| Ok(open.entries.values().cloned().collect()))
    }

    pub(super) fn entry(&self, thing: &Thing) -> Result<Option<Entry>> {
        self.with_open(|open| Ok(open.entries.get(thing).cloned()))
    }

    pub(super) fn groups(&self) -> Result<Vec<Thing>> {
        let first = Thing::Group(String::new());
        self.with_open(|open| Ok(open.entries.range(first..).map(|it| it.0.clone()).collect()))
    }

    pub(super) fn update(&self, changed: Vec<Entry>, gone: &[Thing]) -> Result<()> {
        if changed.is_empty() && gone.is_empty() {
            return Ok(());
        }
        self.with_open(|Open { entries, is_whole }| {
            entries.extend(changed.iter().map(|it| (it.thing.clone(), it.clone())));
            gone.iter().for_each(|thing| drop(entries.remove(thing)));
            let written = match *is_whole && gone.is_empty() {
                true => store::append(&self.folder, &changed),
                false => store::write(&self.folder, entries),
            };
            *is_whole = written.is_ok() && !entries.is_empty();
            written.map_err(|error| Failure::io("cannot write the ledger", &error))
        })
    }

    fn with_open<T>(&self, work: impl FnOnce(&mut Open) -> Result<T>) -> Result<T> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *slot {
            Some(open) => work(open),
            None => {
                work(slot.insert(Open { entries: store::read(&self.folder)?, is_whole: false }))
            }
        }
    }
}
