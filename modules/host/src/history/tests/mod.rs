//! Runs and their undos on a real scratch folder.

mod bounds;
mod disk;
mod property;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::Blob;
use saltmarsh_model::history::{Heading, Note, Remember, Terms};

use super::{Recorder, Recording, Store};
use crate::{Attempt, Result, Supervisor};

struct Step(Recording);

impl Supervisor for Step {
    fn copy_blob(&self, _: Blob, _: &mut dyn Write, _: &Attempt) -> Result<()> {
        unreachable!("nothing comes from a controller")
    }

    fn show_progress(&self, _: &str) {}

    fn recording(&self) -> Option<Recording> {
        Some(self.0.clone())
    }
}

struct Scratch {
    folder: tempfile::TempDir,
    root: PathBuf,
    store: Store,
}

impl Scratch {
    /// In memory if it can be, as the history syncs for every action.
    fn new() -> Self {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let root = folder.path().canonicalize().unwrap().join("root");
        std::fs::create_dir(&root).unwrap();
        Self { store: Store::in_folder(folder.path()), folder, root }
    }

    fn recorder(&self, run: &str, undoes: Option<&str>, runs: usize, size: u64) -> Arc<Recorder> {
        let heading =
            Heading { run: run.into(), undoes: undoes.map(Into::into), ..Heading::default() };
        Arc::new(Recorder::new(self.store.clone(), Remember { heading, runs, size }))
    }

    fn runs(&self) -> Vec<String> {
        self.store.summaries().into_iter().map(|it| it.heading.run).collect()
    }
}

fn attempt(recorder: &Arc<Recorder>, number: usize) -> Attempt {
    let note = Note { number, ..Note::default() };
    let recording = Recording { recorder: Arc::clone(recorder), note, terms: Terms::default() };
    Attempt::new(Duration::from_secs(600), Arc::new(Step(recording)))
}
