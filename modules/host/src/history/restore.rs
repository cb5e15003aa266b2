//! Takes back one step of a remembered run.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use saltmarsh_model::history::{Move, Note, moves};
use saltmarsh_model::kept_keys::KeysBack;
use saltmarsh_model::{Failure, FailureKind, Map};

use super::files::{self, Attributes, Return, Shape};
use super::keys;
use super::kinds::{self, Back, Way};
use super::log::{Reaction, Snapshot, Subject};
use super::run::{Change, Run, Step};
use super::services;
use super::store::Store;
use crate::files::FileAction;
use crate::process::Command;
use crate::services::Operation;
use crate::{Action, Actor, Observer, Result};

/// A remembered run, opened to be taken back.
pub struct Undo {
    run: Arc<Run>,
    store: Store,
}

/// What one move comes to.
pub struct Restoration {
    pub actions: Vec<Action>,
    pub changes: Map,
    /// What stays as it is, and why.
    pub left: Vec<String>,
    pub destructive: bool,
}

/// Tells the recorder what a step of an undo stands for, so that it can be undone in turn.
#[derive(Clone)]
pub(super) struct Undoing {
    original: Note,
    run: String,
    made: Move,
    pub redo: Option<Command>,
    /// The actions that are the admin's commands, whose words and output may hold old secrets.
    commands: Vec<Command>,
}

/// Whether `attempt` is a step of an undo, whose commands may hold what was kept.
pub(crate) fn is_undoing(attempt: &crate::Attempt) -> bool {
    attempt.option::<Option<Undoing>>().is_some()
}

impl Undoing {
    pub fn note(&self, own: &Note) -> Note {
        let Note { number, visitor, delegate, section, .. } = own.clone();
        let is_watcher = self.made.reacts && self.original.is_watcher;
        Note {
            number,
            visitor,
            delegate,
            section,
            is_watcher,
            undoes: Some(self.made),
            undoes_in: Some(self.run.clone()),
            ..self.original.clone()
        }
    }
}

impl Undo {
    pub fn open(store: &Store, run: &str, host: &Observer<'_>) -> Result<Self> {
        Ok(Self { run: store.open(run, host)?, store: store.clone() })
    }

    /// The subjects of `steps` that are neither as the run left them nor on their way back.
    pub fn changed_since(&self, steps: &[usize], host: &Observer<'_>) -> Result<Vec<String>> {
        let mut subjects = indexmap::IndexSet::new();
        for &step in steps {
            subjects.extend(self.step(step)?.subjects.keys());
        }
        let steps = HashSet::<&usize>::from_iter(steps);
        let mut changed = indexmap::IndexSet::new();
        for subject in subjects {
            let is_ours =
                self.is_ours(subject, &subject.look(host)?, |step| steps.contains(&step), host)?;
            changed.extend((!is_ours).then(|| subject.to_string()));
        }
        Ok(changed.into_iter().collect())
    }

    /// Opens the run in the history of the run that is in progress.
    pub fn of_run(run: &str, host: &Observer<'_>) -> Result<Self> {
        let store = host.attempt.supervisor().recording().map(|it| it.recorder.store.clone());
        Self::open(
            &store.ok_or_else(|| Failure::new("this run cannot read the history"))?,
            run,
            host,
        )
    }

    /// A move that cannot be planned, as its subject has changed, remains unless an undo was at it.
    pub(super) fn remains(&self, host: &Observer<'_>) -> bool {
        let (steps, undos) =
            (self.run.summary().steps, self.undos_after(&self.run, host).unwrap_or_default());
        let was_tried = |made| {
            undos.iter().flat_map(|it| &it.steps).any(|it| it.move_in(&self.run) == Some(made))
        };
        let is_made = |made| {
            self.plan(made, 0, host).map_or_else(|_| was_tried(made), |it| it.actions.is_empty())
        };
        !moves(&Vec::from_iter(&steps)).into_iter().all(is_made)
    }

    /// `first` is the earliest step that this undo takes back. The attempt is then ready to
    /// [`Self::perform`] the actions.
    pub fn plan(&self, made: Move, first: usize, host: &Observer<'_>) -> Result<Restoration> {
        let (step, mut way) = (self.step(made.step)?, Way::default());
        let is_done = || self.is_done(&self.run, made, host);
        let mut undoing = Undoing {
            original: step.note.clone(),
            run: self.run.heading.run.clone(),
            made,
            redo: None,
            commands: Vec::new(),
        };
        let mut run = |command: &Command, words: &str, way: &mut Way| {
            undoing.commands.push(command.clone());
            way.actions.push(Action::Run(command.clone()));
            way.changes.push(("command".into(), words.into()));
        };
        if made.reacts {
            for reaction in if is_done()? { &[][..] } else { &step.reactions } {
                let (name, operation) = match reaction {
                    Reaction::Restart(name) => (name, Operation::Restart),
                    Reaction::Reload(name) => (name, Operation::ReloadOrRestart),
                    Reaction::Run(command) => {
                        run(command, "run it again", &mut way);
                        continue;
                    }
                };
                if !services::is_wanted(name, &self.run, first, host)? {
                    continue;
                }
                way.actions.push(services::action(name, operation));
                way.changes.push((format!("service {name}"), operation.verb().into()));
            }
        } else {
            if let Some((undo, redo)) = &step.command
                && !is_done()?
            {
                run(undo, "run its undo command", &mut way);
                undoing.redo.clone_from(redo);
            }
            host.attempt.set_option(self.restore(step, first, &mut way, host)?);
        }
        host.attempt.set_option(Some(undoing));
        let mut changes = Map::new();
        for (subject, words) in way.changes {
            let earlier = changes.take(&subject).map(|it| format!("{it}, ")).unwrap_or_default();
            changes.set(subject, earlier + &words);
        }
        way.left.iter().for_each(|words| host.attempt.supervisor().warn(words));
        Ok(Restoration {
            actions: way.actions,
            changes,
            left: way.left,
            destructive: way.destructive,
        })
    }

    pub fn perform(actions: &[Action], actor: &Actor<'_>) -> Result<()> {
        let host = &actor.observer;
        let Some(undoing) = host.attempt.option::<Option<Undoing>>() else {
            return Err(Failure::new("this undo has not been planned"));
        };
        for action in actions {
            match action {
                Action::Run(command) if undoing.commands.contains(command) => {
                    let failed =
                        "its command failed; the output is not shown, as it may hold old secrets";
                    let result = actor.perform(action);
                    host.attempt.check()?;
                    result.map_err(|_| Failure::new(failed))?;
                }
                Action::File(FileAction::Remove { path }) => {
                    files::ensure_emptied(path, host)?;
                    actor.perform(action)?;
                }
                Action::Service(service) => {
                    actor.load_changed_unit(&service.name)?;
                    actor.perform(action)?;
                }
                _ => actor.perform(action)?,
            }
        }
        services::load_restored_units(actions, actor)?;
        let is_repeatable = undoing.commands.is_empty() && !undoing.made.reacts;
        let recording = host.attempt.supervisor().recording();
        recording
            .filter(|_| !is_repeatable && !actions.is_empty())
            .inspect(|it| it.finish(&undoing, host));
        Ok(())
    }

    /// The etcd keys of `step`, which only a controller can put back. What the attempt then keeps
    /// is remembered as that move.
    pub fn keys(&self, step: usize, first: usize, host: &Observer<'_>) -> Result<KeysBack> {
        let (original, run) = (self.step(step)?.note.clone(), self.run.heading.run.clone());
        let made = Move { step, reacts: false };
        let undoing = Undoing { original, run, made, redo: None, commands: Vec::new() };
        host.attempt.set_option(Some(undoing));
        keys::way_back(&self.run, step, first)
    }

    fn step(&self, step: usize) -> Result<&Step> {
        self.run.steps.get(step).ok_or_else(|| Failure::new("the remembered run has no such step"))
    }

    fn restore(
        &self,
        step: &Step,
        first: usize,
        way: &mut Way,
        host: &Observer<'_>,
    ) -> Result<Attributes> {
        let (mut paths, mut others) = (BTreeMap::new(), Vec::new());
        for (subject, &place) in step.subjects.iter().rev() {
            let (changes, now) = (&self.run.changes[subject], subject.look(host)?);
            // An earlier undo that was cut short may have taken it further back already.
            let carried_from = self.carried_from(subject, &now, host)?;
            let is_reached = |at: usize| {
                let was = &changes[at].was;
                *was == now && has_attributes(&changes[at..], &now) || carried_from.contains(was)
            };
            let brought = brought(&changes[place..], &now);
            if (0..=place).any(|at| changes[at].step >= first && is_reached(at)) {
                if let (Subject::Other { kind, name }, Snapshot::Value(now)) = (subject, now) {
                    others
                        .push((kind.as_str(), Back { name: name.clone(), was: now.clone(), now }));
                }
                continue;
            } else if !self.is_ours(subject, &now, |_| true, host)? {
                let message = format!("{subject} has changed since that run");
                return Err(Failure { kind: FailureKind::Drifted, ..Failure::new(message) });
            }
            match (subject, &changes[place].was, now) {
                (Subject::File(path), was, now) => {
                    let contents = self.run.contents(was, host)?;
                    let is_lost = contents.is_none()
                        && matches!(was.shape(), Some(Shape::File { .. }))
                        && was.shape() != now.shape();
                    // An earlier step takes it further back anyway.
                    if is_lost && changes[..place].last().is_some_and(|it| it.step >= first) {
                        continue;
                    }
                    paths.insert(path.as_path(), Return { was, now, contents, brought });
                }
                (Subject::Access(_), _, Snapshot::Absent) => {}
                (Subject::Access(path), was, now) => {
                    paths.insert(path.as_path(), Return { was, now, contents: None, brought });
                }
                (Subject::Other { kind, name }, Snapshot::Value(was), Snapshot::Value(now)) => {
                    others.push((kind, Back { name: name.clone(), was: was.clone(), now }))
                }
                _ => return Err(Failure::new(format!("the history of {subject} is damaged"))),
            }
        }
        // A mount must go before its folder, and an account's files are no longer in use.
        kinds::restore(others, &paths, way, host)?;
        let attributes = files::restore(paths, way, host)?;
        way.actions.append(&mut way.later);
        Ok(attributes)
    }

    /// The snapshots that an undo gave `subject` before it left it as it is `now`: a file got its
    /// package's contents again, say, and then went with that package.
    fn carried_from(
        &self,
        subject: &Subject,
        now: &Snapshot,
        host: &Observer<'_>,
    ) -> Result<Vec<Snapshot>> {
        let mut found = Vec::new();
        for undo in self.undos_after(&self.run, host)? {
            let changes = undo.changes.get(subject).into_iter().flatten();
            let own = changes.filter(|it| undo.steps[it.step].move_in(&self.run).is_some());
            let carried = own.filter(|it| it.was != *now && it.left.last() == Some(now));
            found.extend(carried.filter_map(|it| it.left.first()).filter(|it| *it != now).cloned());
        }
        Ok(found)
    }

    /// Whether the steps that `counts`, or an undo that was cut short, left `subject` as it is.
    fn is_ours(
        &self,
        subject: &Subject,
        now: &Snapshot,
        counts: impl Fn(usize) -> bool,
        host: &Observer<'_>,
    ) -> Result<bool> {
        // Going back past a step that is to stay would take its change along.
        let changes = self.run.changes[subject].iter().skip_while(|it| !counts(it.step));
        let ours = Vec::from_iter(changes.take_while(|it| counts(it.step)));
        if ours.iter().any(|it| it.explains(now)) || *now == Snapshot::Value(kinds::gone()) {
            return Ok(true);
        }
        let is_way_back = |undo: &Run, change: &Change| {
            let made = undo.steps[change.step].move_in(&self.run);
            made.is_some_and(|made| ours.iter().any(|it| it.step == made.step))
                && change.explains(now)
        };
        let explains = |undo: &Arc<Run>| {
            undo.changes.get(subject).into_iter().flatten().any(|it| is_way_back(undo, it))
        };
        Ok(self.undos_after(&self.run, host)?.iter().any(explains))
    }

    /// Whether an undo has made this move, and has not had that taken back in turn.
    fn is_done(&self, run: &Run, made: Move, host: &Observer<'_>) -> Result<bool> {
        for undo in self.undos_after(run, host)? {
            for (step, _) in undo
                .steps
                .iter()
                .enumerate()
                .filter(|(_, it)| it.is_finished && it.move_in(run) == Some(made))
            {
                if !self.is_done(&undo, Move { step, ..made }, host)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn undos_after(&self, run: &Run, host: &Observer<'_>) -> Result<Vec<Arc<Run>>> {
        let later = self.store.headings().into_iter().skip_while(|it| it.run != run.heading.run);
        let undos = later.skip(1).filter(|it| it.undoes.is_some());
        undos.map(|it| self.store.open(&it.run, host)).collect()
    }
}

/// The extended attributes of `now` that `changes` have brought, as by renaming another file to here.
fn brought(changes: &[Change], now: &Snapshot) -> Vec<String> {
    let was = changes.first().map_or(&[][..], |it| it.was.attributes());
    let has_left = |it: &Change, attribute| {
        it.left.is_empty() || it.left.iter().any(|left| left.attributes().contains(attribute))
    };
    // SELinux does not let a label go.
    let new = now.attributes().iter().filter(|it| !was.contains(it) && it.0 != "security.selinux");
    new.filter(|new| changes.iter().any(|it| has_left(it, new))).map(|it| it.0.clone()).collect()
}

/// Whether `now` has the extended attributes from before `changes`, but for others' doing.
fn has_attributes(changes: &[Change], now: &Snapshot) -> bool {
    let was = changes.first().map_or(&[][..], |it| it.was.attributes());
    let is_there = |name: &String| now.attributes().iter().any(|it| it.0 == *name);
    was.iter().all(|it| is_there(&it.0)) && brought(changes, now).is_empty()
}
