//! Writes down what each action is about to replace, before the action.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use saltmarsh_model::Failure;
use saltmarsh_model::history::{Note, Remember, Terms};
use saltmarsh_model::kept_keys::KeptKeys;

use super::files::Shape;
use super::keys;
use super::kinds::{Impact, Survey, words};
use super::log::{FirstLine, Line, Reaction, Snapshot, Subject, VERSION, whole_lines};
use super::restore::Undoing;
use super::run::Run;
use super::store::{self, INCOMPLETE, LOG, Store};
use crate::cache::lock;
use crate::files::cannot;
use crate::process::Command;
use crate::{Action, Observer, Result};

/// Larger contents get a file of their own.
const INLINE: u64 = 64 * 1024;

/// Zeros that are written ahead. A sync is much quicker if the log does not have to grow for it.
const PADDING: usize = 32 * 1024;

/// One run's. It touches the disk only once something acts.
pub struct Recorder {
    pub(super) store: Store,
    pub(super) remember: Remember,
    open: Mutex<Option<Open>>,
}

struct Open {
    folder: PathBuf,
    log: File,
    /// The length of the log up to its last whole entry.
    length: u64,
    /// The same with the zeros after it.
    padded: u64,
    /// The bytes of this run, and of the others that may be forgotten to make room.
    size: u64,
    others: u64,
    /// By visitor and number.
    steps: HashMap<(Option<String>, usize), usize>,
    next_step: usize,
    digests: HashSet<String>,
    /// The steps whose etcd keys are kept.
    with_keys: HashSet<usize>,
    /// For each subject, the last step that changed it, and the stamp that this left on a file.
    subjects: HashMap<Subject, (usize, Option<Stamp>)>,
}

type Stamp = (u64, i64, i64);

/// The step whose actions are to be remembered.
#[derive(Clone)]
pub struct Recording {
    pub recorder: Arc<Recorder>,
    pub note: Note,
    pub terms: Terms,
}

/// The subjects of an action that is under way.
pub(crate) struct Begun(usize, Vec<Subject>, Option<Survey>);

impl Recorder {
    pub fn new(store: Store, remember: Remember) -> Self {
        Self { store, remember, open: Mutex::default() }
    }

    /// The most bytes that one run can keep.
    pub fn limit(&self) -> u64 {
        self.remember.size
    }

    /// An undo still reads the history when it is not to be remembered itself.
    fn is_off(&self) -> bool {
        self.remember.runs == 0
    }

    /// Whether this run has anything in the history, also from before a reboot.
    pub fn has_acted(&self) -> bool {
        self.store.folder(&self.remember.heading.run).is_ok_and(|it| it.join(LOG).exists())
    }

    /// At the end of a run: what its commands have since done to its files is its own work too.
    pub fn seal(&self, host: &Observer<'_>) {
        let mut open = lock(&self.open);
        let Some(open) = open.as_mut() else { return };
        let in_undo = self.remember.heading.undoes.is_some();
        let moved = (open.subjects.iter())
            .filter(|(subject, (_, left))| stamp(subject) != *left || subject.may_drift(in_undo));
        let moved = Vec::from_iter(moved.map(|(subject, (step, _))| (subject.clone(), *step)));
        open.note_left(moved, host);
        open.trim();
    }

    /// Runs `write` on the open log. If it fails, the log is as before, and marked incomplete.
    fn write<T>(
        &self,
        note: &Note,
        write: impl FnOnce(&mut Open, usize, &mut Vec<Line>) -> Result<T>,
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
    fn begin_run(&self) -> Result<Open> {
        let Remember { heading, runs, size } = &self.remember;
        let folder = self.store.folder(&heading.run)?;
        let serial = self.store.next_serial();
        let others =
            self.store.prune(&self.spared(), runs.saturating_sub(self.spared().len()), *size);
        self.store.create(&folder).map_err(cannot("create", &folder))?;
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
        let mut open = Open {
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
            open.append(
                &[FirstLine { version: VERSION, serial, heading: heading.clone() }],
                false,
            )?;
            open.folder.ancestors().take(3).try_for_each(sync_folder)?;
        }
        Ok(open)
    }

    /// An undo must not push out the run that it is reading.
    fn spared(&self) -> Vec<&str> {
        let heading = &self.remember.heading;
        std::iter::once(heading.run.as_str()).chain(heading.undoes.as_deref()).collect()
    }

    /// Keeps a file's contents, unless there is no room. Returns whether they are kept.
    fn keep(
        &self,
        open: &mut Open,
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

impl Drop for Open {
    fn drop(&mut self) {
        if self.padded > self.length {
            self.trim();
        }
    }
}

impl Open {
    fn append(&mut self, lines: &[impl serde::Serialize], durably: bool) -> Result<()> {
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
    fn note_found(&mut self, step: usize, found: Vec<(Subject, Snapshot, Snapshot)>) {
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
    fn note_left(&mut self, subjects: Vec<(Subject, usize)>, host: &Observer<'_>) {
        let mut lines = Vec::new();
        for (subject, step) in subjects {
            self.subjects.insert(subject.clone(), (step, stamp(&subject)));
            lines.extend(subject.look(host).ok().map(|left| Line::After { step, subject, left }));
        }
        let _ = self.append(&lines, false);
    }
}

impl Recording {
    /// Fails only if the run relies on undo. Otherwise the supervisor warns, and the action goes ahead.
    pub(crate) fn before(&self, action: &Action, host: &Observer<'_>) -> Result<Option<Begun>> {
        if matches!(action, Action::Check(_)) || self.recorder.is_off() {
            return Ok(None);
        }
        let undoing = host.attempt.option::<Option<Undoing>>();
        let note = undoing.as_ref().map_or_else(|| self.note.clone(), |it| it.note(&self.note));
        let written = self.recorder.write(&note, |open, step, lines| {
            lines.push(Line::Action { step, words: words(action) });
            if self.terms.keeps_nothing {
                lines.push(Line::Lasting {
                    step,
                    words: format!("{} (undoable: false)", words(action)),
                });
                return Ok(None);
            }
            let Impact { subjects, survey, reaction, lasting } = Impact::of(action, host)?;
            let own = if let Action::Run(command) = action { Some(command) } else { None };
            let undo = self.terms.command.as_deref().map(|line| like(action, line));
            match undoing.and_then(|it| it.redo.filter(|_| own.is_some())).or(undo) {
                Some(undo) => lines.push(Line::Command {
                    step,
                    undo: undo.into(),
                    redo: own.cloned().map(Into::into),
                }),
                None => {
                    let repeats =
                        reaction.filter(|it| note.is_watcher || !matches!(it, Reaction::Run(_)));
                    lines.extend(repeats.map(|reaction| Line::Reaction { step, reaction }));
                    lines.extend(lasting.map(|words| Line::Lasting { step, words }));
                }
            }
            let at_stake = survey.as_ref().map(|it| Some(it.at_stake.clone()));
            lines.extend(at_stake.map(|words| Line::AtStake { step, words }));
            let mut begun = Begun(step, Vec::new(), survey);
            let mut has_warned = false;
            for (subject, goal) in subjects {
                let was = subject.look(host)?;
                if let Subject::File(path) = &subject
                    && !self.recorder.keep(open, path, &was, lines, host)?
                {
                    let words = format!("{subject} was too large to keep");
                    if !std::mem::replace(&mut has_warned, true) {
                        host.attempt.supervisor().warn(&format!("it cannot be undone: {words}"));
                    }
                    lines.push(Line::Lasting { step, words });
                }
                begun.1.push(subject.clone());
                lines.push(Line::Before { step, subject, was, goal });
            }
            Ok(Some(begun))
        });
        written.or_else(|failure| self.go_without(failure, host).map(|()| None))
    }

    pub(crate) fn after(&self, Begun(step, subjects, survey): Begun, host: &Observer<'_>) {
        let mut open = lock(&self.recorder.open);
        let Some(open) = open.as_mut() else { return };
        if let Some(Ok(mut found)) = survey.map(|survey| survey.end(host)) {
            found.retain(|it| !subjects.contains(&it.0));
            open.note_found(step, found);
        }
        let changed = subjects.into_iter().map(|subject| (subject, step)).collect();
        open.note_left(changed, host);
    }

    /// As [`Self::before`], for etcd keys that the controller is about to change.
    pub fn keep_keys(&self, keys: KeptKeys, host: &Observer<'_>) -> Result<()> {
        if self.recorder.is_off() || self.terms.keeps_nothing || self.terms.command.is_some() {
            return Ok(());
        }
        let undoing = host.attempt.option::<Option<Undoing>>();
        let note = undoing.map_or_else(|| self.note.clone(), |it| it.note(&self.note));
        let sizes =
            keys.keys.iter().map(|it| it.key.len() + it.was.as_ref().map_or(0, String::len));
        let size = sizes.sum::<usize>() as u64;
        let written = self.recorder.write(&note, |open, step, lines| {
            let fits = size <= keys::LIMIT && open.size + size <= self.recorder.limit();
            open.size += if fits { size } else { 0 };
            lines.extend(fits.then_some(Line::Keys { step, keys }));
            Ok(fits.then_some(step))
        });
        match written {
            Ok(step) => {
                lock(&self.recorder.open).iter_mut().for_each(|open| open.with_keys.extend(step));
                Ok(())
            }
            Err(failure) => self.go_without(failure, host),
        }
    }

    /// Notes work that was done out of the [`crate::Actor`]'s sight: by the controller, by a
    /// plug-in or on a delegate. Nothing here can take back what `lasting` lists.
    pub fn note_foreign(&self, mut lasting: Vec<String>, host: &Observer<'_>) {
        if self.recorder.is_off() {
            return;
        }
        let written = self.recorder.write(&self.note, |open, step, lines| {
            lines.extend(lasting.iter().map(|words| Line::Action { step, words: words.clone() }));
            lasting
                .retain(|words| !open.with_keys.contains(&step) || !words.contains(keys::SUBJECT));
            match &self.terms.command {
                Some(line) if self.note.delegate.is_none() => {
                    lines.push(Line::Command { step, undo: shell(line).into(), redo: None })
                }
                _ => lines.extend(lasting.into_iter().map(|words| Line::Lasting { step, words })),
            }
            Ok(())
        });
        if let Err(failure) = written {
            self.warn(&failure, host);
        }
    }

    /// From now on, repeating the undo does not repeat this step's commands.
    pub(super) fn finish(&self, undoing: &Undoing, host: &Observer<'_>) {
        if self.recorder.is_off() {
            return;
        }
        let written = self.recorder.write(&undoing.note(&self.note), |_, step, lines| {
            lines.push(Line::Finished { step });
            Ok(())
        });
        written.unwrap_or_else(|failure| self.warn(&failure, host));
    }

    fn go_without(&self, failure: Failure, host: &Observer<'_>) -> Result<()> {
        // What was gathered for the lost lines must be kept again next time.
        lock(&self.recorder.open).iter_mut().for_each(|open| open.digests.clear());
        host.attempt.check()?;
        if self.terms.is_relied_on {
            let why = "this run relies on undo, so the state has not acted";
            return Err(Failure::new(format!("{}; {why}", failure.message)));
        }
        self.warn(&failure, host);
        Ok(())
    }

    fn warn(&self, failure: &Failure, host: &Observer<'_>) {
        if let Ok(folder) = self.recorder.store.folder(&self.recorder.remember.heading.run) {
            let _ = File::create(folder.join(INCOMPLETE));
        }
        host.attempt.supervisor().warn(&format!("it cannot be undone: {}", failure.message));
    }
}

/// An `undo` command runs as the state's own does: as its user, in its folder and with its shell.
fn like(action: &Action, line: &str) -> Command {
    let own = match action {
        Action::Run(command) => command,
        Action::Script(script) => &script.command,
        _ => return shell(line),
    };
    let Command { program, arguments, .. } = shell(line);
    let has_shell = own.arguments.first() == arguments.first();
    let program = if has_shell { own.program.clone() } else { program };
    Command { program, arguments, stdin: Vec::new(), ..own.clone() }
}

fn shell(line: &str) -> Command {
    Command::system("sh").arg("-c").arg(line)
}

fn stamp(subject: &Subject) -> Option<Stamp> {
    let (Subject::File(path) | Subject::Access(path)) = subject else { return None };
    fs::symlink_metadata(path).ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
}

fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|it| it.sync_all()).map_err(cannot("sync", folder))
}
