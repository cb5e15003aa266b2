//! Run records: a line of JSON for each event, written as it happens so that a crash loses nothing.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use saltmarsh_model::{Outcome, Status};
use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::graph::StateRef;
use crate::report::Report;
use crate::stored::{Heading, Origin, make_private_folder};

const FORMAT: &str = "saltmarsh run record";
const VERSION: u32 = 1;
const EXTENSION: &str = "jsonl";

#[derive(Serialize, Deserialize)]
struct FirstLine<O> {
    #[serde(flatten)]
    heading: Heading,
    origin: O,
    /// The saved plan that was applied.
    plan: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<E> {
    At(SystemTime, E),
    /// It follows the result of a state with `fire_event`.
    Fired {
        tag: String,
        state: StateRef,
        result: Option<bool>,
        changed: bool,
    },
    Exit(u8),
}

/// The records of one state folder. A record's id starts with its time, so ids sort by age.
pub struct Records(PathBuf);

pub struct Recorder {
    file: BufWriter<File>,
    run: String,
    events: HashMap<StateRef, String>,
}

pub struct Record {
    pub origin: Origin,
    pub plan: Option<String>,
    pub report: Report,
    /// `None` if the run is still going, or died.
    pub exit: Option<u8>,
}

impl Records {
    pub fn in_folder(state_folder: &Path) -> Self {
        Self(state_folder.join("runs"))
    }

    /// Oldest first.
    pub fn ids(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let records =
            names.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        let mut ids: Vec<String> =
            records.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect();
        ids.sort();
        ids
    }

    /// Starts a record, and removes the oldest so that `keep` remain.
    pub fn start(&self, origin: &Origin, plan: Option<&str>, keep: usize) -> io::Result<Recorder> {
        make_private_folder(&self.0)?;
        let file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(self.path(&origin.id))?;
        let file = BufWriter::with_capacity(64 * 1024, file);
        let mut recorder = Recorder { file, run: origin.id.clone(), events: HashMap::new() };
        recorder.write(&FirstLine {
            heading: Heading::new(FORMAT, VERSION),
            origin,
            plan: plan.map(Into::into),
        })?;
        for old in
            self.ids().iter().rev().filter(|id| **id != origin.id).skip(keep.saturating_sub(1))
        {
            // Another run may be pruning too.
            let _ = fs::remove_file(self.path(old));
        }
        Ok(recorder)
    }

    pub fn origin(&self, id: &str) -> Result<Origin, String> {
        self.open(id).map(|(first, _)| first.origin)
    }

    pub fn read(&self, id: &str) -> Result<Record, String> {
        let (FirstLine { origin, plan, .. }, rest) = self.open(id)?;
        let mut record = Record { origin, plan, report: Report::default(), exit: None };
        let mut running = Vec::new();
        let mut lines = rest.split(b'\n').zip(2..).peekable();
        while let Some((line, number)) = lines.next() {
            match line.ok().and_then(|line| serde_json::from_slice::<Line<Event>>(&line).ok()) {
                Some(Line::Fired { .. }) => {}
                Some(Line::Exit(code)) => record.exit = Some(code),
                Some(Line::At(time, event)) if record.report.admits(&event) => {
                    if let Event::Started(state) = event {
                        running.push((state, time));
                    }
                    record.report.absorb(event, time);
                }
                // A crash may cut the last line short.
                None if lines.peek().is_none() => {}
                _ => {
                    return Err(format!("{} is damaged at line {number}", self.path(id).display()));
                }
            }
        }
        for (state, time) in running {
            if record.report.result(state).is_none() {
                let outcome = Outcome::new(Status::Unknown, "it was running when the record ends");
                record.report.absorb(
                    Event::Finished { state, outcome, cause: None, promise: Default::default() },
                    time,
                );
            }
        }
        Ok(record)
    }

    fn open(&self, id: &str) -> Result<(FirstLine<Origin>, BufReader<File>), String> {
        let path = self.path(id);
        let unreadable = |error: io::Error| format!("cannot read {}: {error}", path.display());
        let (mut reader, mut line) =
            (BufReader::new(File::open(&path).map_err(unreadable)?), Vec::new());
        reader.read_until(b'\n', &mut line).map_err(unreadable)?;
        Heading::check(&line, FORMAT, VERSION)
            .map_err(|reason| format!("{} {reason}", path.display()))?;
        let first = serde_json::from_slice(&line)
            .map_err(|error| format!("{} is damaged: {error}", path.display()))?;
        Ok((first, reader))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.{EXTENSION}"))
    }
}

impl Recorder {
    /// `events` is what [`Job::events`](crate::Job::events) gives.
    #[must_use]
    pub fn with_events(self, events: HashMap<StateRef, String>) -> Self {
        Self { events, ..self }
    }

    /// `event` must be redacted already.
    pub fn note(&mut self, event: &Event, time: SystemTime) -> io::Result<()> {
        match event {
            Event::Waiting { .. } | Event::Progress { .. } => Ok(()),
            Event::Finished { state, outcome, .. } => {
                self.write(&Line::At(time, event))?;
                let unreached = [Status::Dormant, Status::NotRun, Status::Abandoned];
                let tag = self.events.get(state).filter(|_| !unreached.contains(&outcome.status));
                let Some(tag) = tag else { return Ok(()) };
                self.write(&Line::<Event>::Fired {
                    tag: format!("salt/state_result/{}/{tag}", self.run),
                    state: *state,
                    result: outcome.status.result(),
                    changed: !outcome.changes.is_empty(),
                })
            }
            _ => self.write(&Line::At(time, event)),
        }
    }

    pub fn finish(mut self, exit: u8) -> io::Result<()> {
        self.write(&Line::<Event>::Exit(exit))
    }

    fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.file, line)?;
        self.file.write_all(b"\n")?;
        self.file.flush()
    }
}
