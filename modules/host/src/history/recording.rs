//! Writes down what each action of a step is about to replace, before the action.

use std::fs::File;
use std::sync::Arc;

use saltmarsh_model::Failure;
use saltmarsh_model::history::{Note, Terms};
use saltmarsh_model::kept_keys::KeptKeys;

use super::keys;
use super::kinds::{Impact, Survey, words};
use super::log::{Line, Reaction, Subject};
use super::recorder::Recorder;
use super::restore::Undoing;
use super::store::INCOMPLETE;
use crate::cache::lock;
use crate::process::Command;
use crate::{Action, Observer, Result};

/// The step whose actions are to be remembered.
#[derive(Clone)]
pub struct Recording {
    pub recorder: Arc<Recorder>,
    pub note: Note,
    pub terms: Terms,
}

/// The subjects of an action that is under way.
pub(crate) struct Begun(usize, Vec<Subject>, Option<Survey>);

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
