//! A remembered run, read back from its log.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use saltmarsh_model::Failure;
use saltmarsh_model::history::{Heading, Move, Note, Repeats, StepSummary, Summary};

use super::files::Shape;
use super::log::{FirstLine, Line, Reaction, Snapshot, Subject, VERSION, whole_lines};
use super::store::{INCOMPLETE, LOG};
use crate::files::{Contents, LastLink};
use crate::process::Command;
use crate::{Observer, Result};

pub struct Run {
    pub heading: Heading,
    pub steps: Vec<Step>,
    /// For each subject, what each action did to it.
    pub changes: HashMap<Subject, Vec<Change>>,
    folder: PathBuf,
    /// Entries follow zeros, after a power cut in a write or a fault of the disk.
    has_hole: bool,
    contents: HashMap<String, String>,
}

#[derive(Default)]
pub struct Step {
    pub note: Note,
    /// Each with the place of its first change among [`Run::changes`].
    pub subjects: IndexMap<Subject, usize>,
    pub reactions: Vec<Reaction>,
    /// The command that takes it back, and its own.
    pub command: Option<(Command, Option<Command>)>,
    pub keys: Option<saltmarsh_model::kept_keys::KeptKeys>,
    pub is_finished: bool,
    actions: Vec<String>,
    lasting: Vec<String>,
    at_stake: Option<String>,
}

pub struct Change {
    /// Its line in the log.
    line: usize,
    pub step: usize,
    pub was: Snapshot,
    pub goal: Option<Snapshot>,
    /// Empty if the run died in the action.
    pub left: Vec<Snapshot>,
}

impl Run {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(LOG);
        let refuse = |why: String| Failure::new(format!("the history {} {why}", path.display()));
        let stored =
            std::fs::read(&path).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let mut lines = whole_lines(&stored).split_inclusive(|byte| *byte == b'\n');
        let FirstLine { version, heading, .. } =
            serde_json::from_slice(lines.next().unwrap_or_default())
                .map_err(|_| refuse("is damaged in line 1".into()))?;
        if version != VERSION {
            return Err(refuse(format!("has version {version}, and needs a newer saltmarsh")));
        }
        let mut run = Self {
            heading,
            steps: Vec::new(),
            changes: HashMap::new(),
            folder: folder.into(),
            has_hole: stored.iter().skip_while(|byte| **byte != 0).any(|byte| *byte != 0),
            contents: HashMap::new(),
        };
        for (number, line) in (2..).zip(lines) {
            // The parser's own message might quote what was kept.
            let taken = serde_json::from_slice(line).ok().and_then(|line| run.take(number, line));
            taken.ok_or_else(|| refuse(format!("is damaged in line {number}")))?;
        }
        run.join_twins();
        Ok(run)
    }

    /// A path that the run both wrote and gave a mode is one subject, with one series of changes.
    fn join_twins(&mut self) {
        let twin = |subject: &Subject| match subject {
            Subject::Access(path) => Some((subject.clone(), Subject::File(path.clone()))),
            _ => None,
        };
        for (access, file) in Vec::from_iter(self.changes.keys().filter_map(twin)) {
            let Some(mut all) = self.changes.remove(&file) else { continue };
            let mut modes = self.changes.remove(&access).unwrap_or_default();
            for change in &mut modes {
                let next = all.partition_point(|it| it.line < change.line);
                let last = all[..next].last().and_then(|it| it.left.first());
                let contents = all.get(next).map(|it| &it.was).or(last).and_then(Snapshot::shape);
                for snapshot in change.left.iter_mut().chain([&mut change.was]) {
                    snapshot.fill_in(contents);
                }
                change.goal = Some(change.was.clone());
            }
            all.append(&mut modes);
            all.sort_by_key(|it| it.line);
            for (place, change) in all.iter().enumerate().rev() {
                self.steps[change.step].subjects.insert(file.clone(), place);
            }
            self.changes.insert(file, all);
        }
        for step in &mut self.steps {
            step.subjects.retain(|subject, _| self.changes.contains_key(subject));
        }
    }

    fn take(&mut self, number: usize, line: Line) -> Option<()> {
        match line {
            Line::Step(note) => self.steps.push(Step { note, ..Step::default() }),
            Line::Action { step, words } => self.steps.get_mut(step)?.actions.push(words),
            Line::Before { step, subject, was, goal } => {
                let changes = self.changes.entry(subject.clone()).or_default();
                self.steps.get_mut(step)?.subjects.entry(subject).or_insert(changes.len());
                changes.push(Change { line: number, step, was, goal, left: Vec::new() });
            }
            Line::After { step, subject, left } => {
                self.changes
                    .get_mut(&subject)?
                    .iter_mut()
                    .rfind(|it| it.step == step)?
                    .left
                    .push(left);
            }
            Line::Contents { digest, bytes } => drop(self.contents.insert(digest, bytes)),
            Line::Reaction { step, reaction } => {
                let reactions = &mut self.steps.get_mut(step)?.reactions;
                reactions.extend((!reactions.contains(&reaction)).then_some(reaction));
            }
            Line::Command { step, undo, redo } => {
                self.steps.get_mut(step)?.command = Some((*undo, redo.map(|it| *it)))
            }
            Line::Lasting { step, words } => {
                let lasting = &mut self.steps.get_mut(step)?.lasting;
                lasting.extend((lasting.last() != Some(&words)).then_some(words));
            }
            Line::Keys { step, keys } => {
                let own = &mut self.steps.get_mut(step)?.keys;
                *own = Some(super::keys::merge(own.take(), keys));
            }
            Line::AtStake { step, words } => self.steps.get_mut(step)?.at_stake = words,
            Line::Finished { step } => self.steps.get_mut(step)?.is_finished = true,
        }
        Some(())
    }

    pub fn summary(&self) -> Summary {
        let summarize = |step: &Step| StepSummary {
            note: step.note.clone(),
            actions: step.actions.clone(),
            restores: !step.subjects.is_empty() || step.command.is_some() || step.keys.is_some(),
            has_keys: step.keys.is_some(),
            reaction: step.reactions.first().map(|it| {
                if matches!(it, Reaction::Run(_)) { Repeats::Command } else { Repeats::Service }
            }),
            lasting: step.lasting.iter().chain(&step.at_stake).cloned().collect(),
        };
        Summary {
            heading: self.heading.clone(),
            is_incomplete: self.has_hole || self.folder.join(INCOMPLETE).exists(),
            damage: None,
            steps: self.steps.iter().map(summarize).collect(),
        }
    }

    /// What the file of `snapshot` held, if that was kept.
    pub fn contents(&self, snapshot: &Snapshot, host: &Observer<'_>) -> Result<Option<Contents>> {
        let Some(Shape::File { digest, .. }) = snapshot.shape() else { return Ok(None) };
        let contents = match self.contents.get(digest) {
            Some(bytes) => Contents::Bytes(BASE64_STANDARD.decode(bytes).unwrap_or_default()),
            None => {
                let path = host.resolve(&self.folder.join(digest), LastLink::Keep)?;
                if !path.is_file() {
                    return Ok(None);
                }
                host.contents_of(&path)?
            }
        };
        if contents.blob().digest.to_string() != *digest {
            return Err(Failure::new(format!(
                "a file that is kept in {} is damaged",
                self.folder.display()
            )));
        }
        Ok(Some(contents))
    }
}

impl Step {
    /// The move of `run` that this step of an undo makes.
    pub fn move_in(&self, run: &Run) -> Option<Move> {
        self.note.undoes.filter(|_| self.note.undoes_in.as_ref() == Some(&run.heading.run))
    }
}

impl Change {
    /// Whether this change, or undoing it, could have left the subject as it is `now`.
    pub fn explains(&self, now: &Snapshot) -> bool {
        let has_shape =
            |it: &Snapshot| !matches!(it, Snapshot::Value(_)) && it.shape() == now.shape();
        // An action that was cut short may have set any owner and mode.
        let is_underway = self.left.is_empty()
            && (has_shape(&self.was) || self.goal.as_ref().is_none_or(has_shape));
        self.was == *now || self.left.contains(now) || is_underway
    }
}
