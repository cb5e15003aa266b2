//! The dry run's part of an attempt: what the state would do, and how sure that is.

mod bringers;
mod reason;

use std::collections::HashSet;
use std::path::Path;

use saltmarsh_host_modules::{Action, Attempt, Observer, Result, is_for_packages};
use saltmarsh_host_states::{Diff, Loaded, loader};
use saltmarsh_model::program::{Condition, Mode, Source, Supply, Task};
use saltmarsh_model::promise::{Effect, FILE, Latitude, Promise};
use saltmarsh_model::{FailureKind, Map, Outcome, Status, Value};

pub use self::bringers::Bringers;
pub use self::reason::reason;
use super::call::StepCall;
use super::context::RunContext;
use super::guards;
use crate::sync::locked;

pub struct Forecast<'a> {
    context: &'a RunContext,
    step: usize,
    task: &'a Task,
    /// `None` for a nested state.
    call: Option<&'a StepCall>,
    /// Whether later states count on its effects.
    carries: bool,
    /// The latest earlier state whose effects are not all known.
    unknown_after: Option<String>,
    promise: Promise,
    /// The earlier state that may make or alter what this one is to create or remove.
    forerunner: Option<String>,
    only_runs_commands: bool,
    /// What the state is to write, if it could not be forecast.
    intent: Map,
}

impl<'a> Forecast<'a> {
    pub fn new(
        context: &'a RunContext,
        step: usize,
        task: &'a Task,
        call: Option<&'a StepCall>,
        carries: bool,
    ) -> Self {
        Self {
            context,
            step,
            task,
            call,
            carries: carries && context.mode == Mode::DryRun,
            unknown_after: context.host.unknown_after(),
            promise: Promise::default(),
            forerunner: None,
            only_runs_commands: false,
            intent: Map::new(),
        }
    }

    pub fn into_effects(self) -> Vec<Effect> {
        self.promise.effects
    }

    /// Takes the promise of a state that ran in the controller.
    pub fn adopt(&mut self, promise: Promise) {
        self.promise = promise;
    }

    /// The state has failed to make its diff. If that may be for now only, the plan shows what it
    /// is to write.
    pub fn note_intent(&mut self, state: &dyn Loaded, host: &Observer<'_>) {
        if self.context.mode == Mode::DryRun && self.call.is_some_and(|call| !call.peek) {
            self.intent = state.intent(host).unwrap_or_default();
        }
    }

    /// Stands in for applying `diff`: later states will see its effects. `reaction` is what the
    /// state does instead if a state that it watches turns out to change.
    pub fn stand_in(
        &mut self,
        diff: Diff,
        reaction: Option<Diff>,
        host: &Observer<'_>,
    ) -> Result<Outcome> {
        if self.context.mode == Mode::DryRun {
            host.foresee_refusal(&diff.actions)?;
        }
        let is_command = |action: &Action| matches!(action, Action::Run(_) | Action::Script(_));
        self.only_runs_commands = !diff.actions.is_empty() && diff.actions.iter().all(is_command);
        // An earlier command or package may create a file, or alter what is not a file.
        let is_loose = self.unknown_after.is_some()
            && (host.attempt.saw_absence()
                || !diff.actions.iter().any(|action| matches!(action, Action::File(_))));
        let is_late = self.pending_before_render().is_some();
        let latitude = if is_loose || is_late { Latitude::Subjects } else { Latitude::Exact };

        let mut effects = host.effects(&diff.actions);
        if !effects.is_empty() {
            effects.extend(reaction.iter().flat_map(|reaction| host.effects(&reaction.actions)));
        }
        let effects = effects.into_iter().map(|it| if is_late { it.with_any_goal() } else { it });
        self.promise = Promise { effects: effects.collect(), latitude };
        self.allow_for_forerunners();
        if self.carries {
            self.carry(&diff.actions);
        }
        if self.call.is_some_and(|call| call.react) && reason::is_unprompted(&diff.actions) {
            locked(&self.context.outlook).unprompted.insert(self.step);
        }
        let status = Status::forecast(diff.undecided, !diff.is_empty());
        let Diff { comment, changes, destructive, .. } = diff;
        Ok(Outcome { changes, destructive, ..Outcome::new(status, comment) })
    }

    /// An `unless` could not start in `folder`, which may be one that is only planned.
    pub fn guard_needs(&self, folder: Option<&Path>, attempt: &Attempt) {
        let outlook = locked(&self.context.outlook);
        let planner = |path: &Path| outlook.planned_by.get(&format!("{FILE}{}", path.display()));
        let Some(folder) = folder.filter(|folder| !folder.is_dir()) else { return };
        let planner =
            folder.ancestors().find_map(planner).map(|step| &self.context.steps[*step].id);
        attempt.note_doubt(planner.or(outlook.last_pending.as_ref()).cloned());
    }

    /// Says what the forecast hangs on.
    pub fn qualified(&mut self, result: Result<Outcome>, attempt: &Attempt) -> Result<Outcome> {
        let doubt = self.doubt(attempt);
        let mut outcome = match result {
            Ok(outcome) => outcome,
            Err(failure) => {
                let sparer = self.may_be_spared_by();
                let bringer = self.bringer(&failure.message);
                let earlier = match failure.kind {
                    FailureKind::Missing => doubt.as_ref().or(bringer.as_ref()).or(sparer.as_ref()),
                    FailureKind::Other => doubt.as_ref().or(sparer.as_ref()),
                    FailureKind::Stopped | FailureKind::Drifted => None,
                };
                let is_checked =
                    self.task.guards.as_ref().is_some_and(|it| !it.check_cmd.is_empty());
                let check =
                    (is_checked && failure.kind != FailureKind::Stopped).then_some("its check_cmd");
                let Some(earlier) = earlier.map(String::as_str).or(check) else {
                    return Err(failure);
                };
                let mut changes = Map::new().with("known after", earlier);
                changes.extend(std::mem::take(&mut self.intent));
                Outcome {
                    caveat: Some(format!("known after {earlier}")),
                    changes,
                    ..Outcome::new(Status::Undecided, failure.message)
                }
            }
        };
        if doubt.is_some() {
            self.promise.latitude = Latitude::Open;
        }
        let pending = outcome.status.result().is_none();
        let source = outcome.caveat.take_if(|it| it.starts_with(Outcome::FORECAST_BY));
        let other_caveat = outcome.caveat.take().or_else(|| self.caveat(pending, attempt));
        outcome.caveat = match doubt.as_ref().or(self.forerunner.as_ref()) {
            Some(earlier) if self.promise.effects.iter().any(|it| it.subject.starts_with(FILE)) => {
                let loss = format!(
                    "known after {earlier}: what that leaves there may be replaced or removed"
                );
                Some(other_caveat.map_or(loss.clone(), |other| format!("{loss}; {other}")))
            }
            earlier => other_caveat.or(earlier.map(|earlier| format!("known after {earlier}"))),
        };
        let has_work = !outcome.changes.is_empty() || source.is_some();
        if let Some(source) = source {
            outcome.caveat =
                Some(outcome.caveat.map_or(source.clone(), |it| format!("{source}; {it}")));
        }

        let mut outlook = locked(&self.context.outlook);
        if pending && has_work && self.carries {
            outlook.last_pending = Some(self.context.steps[self.step].id.clone());
        }
        match self.call {
            _ if self.context.mode != Mode::DryRun => {}
            Some(call) if call.peek => {}
            Some(_) => drop(outlook.promises.insert(self.step, std::mem::take(&mut self.promise))),
            None => outlook.nested_doubts.extend(doubt.map(|earlier| (self.step, earlier))),
        }
        Ok(outcome)
    }

    fn carry(&self, actions: &[Action]) {
        self.context.host.forecast(actions, &self.context.steps[self.step].id);
        let mut outlook = locked(&self.context.outlook);
        outlook.bringers.note_actions(self.step, actions);
        outlook
            .planned_by
            .extend(self.promise.effects.iter().map(|it| (it.subject.clone(), self.step)));
        for action in actions {
            match action {
                Action::Run(_) | Action::Script(_) | Action::Call(_) => {
                    outlook.may_make_files.insert(self.step);
                }
                Action::Package(_) | Action::Service(_) => {
                    outlook.may_make_files.insert(self.step);
                    outlook.may_alter_folders.insert(self.step);
                }
                _ => {}
            }
            if let Action::Package(_) = action {
                outlook.last_transaction = Some(self.context.steps[self.step].id.clone());
            }
        }
    }

    /// The ID of a requisite of this state that is among `steps`.
    fn requisite_among(&self, steps: &HashSet<usize>) -> Option<String> {
        let mut conditions = self.context.steps[self.step].flow.conditions.iter();
        conditions.find_map(|condition| match condition.source() {
            Source::Step(step) if steps.contains(&step) => {
                Some(self.context.steps[step].id.clone())
            }
            _ => None,
        })
    }

    /// Lets a creation replace a file that an earlier state may bring, and a removal take a folder
    /// that an earlier state may alter. Only a step can carry the caveat that says so.
    fn allow_for_forerunners(&mut self) {
        let outlook = locked(&self.context.outlook);
        let maker = self.requisite_among(&outlook.may_make_files);
        let alterer = self.requisite_among(&outlook.may_alter_folders);
        let (steps, step) = (&self.context.steps, self.step);
        let installer = |path: &Path| outlook.bringers.package_for(steps, step, path);
        for effect in self.promise.effects.iter_mut().filter(|_| self.call.is_some()) {
            let Some(path) = effect.subject.strip_prefix(FILE).map(Path::new) else { continue };
            let earlier = if effect.replaces_nothing() && !effect.is_harmless() {
                maker.clone().or_else(|| {
                    let latest = self.context.host.package_that_may_bring(path)?;
                    Some(installer(path).unwrap_or(latest))
                })
            } else if effect.verb == "remove" && path.is_dir() {
                alterer.clone().or_else(|| {
                    let latest = outlook.last_transaction.clone()?;
                    is_for_packages(path).then(|| installer(path).unwrap_or(latest))
                })
            } else {
                None
            };
            if earlier.is_some() {
                (self.forerunner, *effect) = (earlier, effect.clone().replacing_anything());
            }
        }
    }

    /// The earlier states that may bring what this one lacks. `lack` says what that is, if known.
    fn bringer(&self, lack: &str) -> Option<String> {
        let latest = self.unknown_after.clone()?;
        let bringers = &locked(&self.context.outlook).bringers;
        Some(bringers.likeliest(&self.context.steps, self.step, lack).unwrap_or(latest))
    }

    /// The earlier state that may change what this one has looked at, or is about.
    fn doubt(&self, attempt: &Attempt) -> Option<String> {
        let name = self.task.arguments.field("name").and_then(Value::as_str);
        let named = || self.context.host.doubt_about(name.filter(|_| !self.only_runs_commands)?);
        let nested =
            || self.call.and(locked(&self.context.outlook).nested_doubts.remove(&self.step));
        let is_own =
            |earlier: &String| self.call.is_none() && *earlier == self.context.steps[self.step].id;
        attempt.doubt().or_else(nested).or_else(named).filter(|earlier| !is_own(earlier))
    }

    fn caveat(&self, pending: bool, attempt: &Attempt) -> Option<String> {
        let reacts = match self.task.supply {
            Supply::Delegated { reacts } => reacts,
            _ => loader(&self.task.function).reacts,
        };
        let requisite =
            self.call.and_then(|call| call.caveat.clone()).filter(|_| pending || reacts);
        let guards = self.task.guards.as_deref();
        // A command may remove the file that keeps this state from running.
        let is_held_back = !pending && guards.is_some_and(|guards| !guards.creates.is_empty());
        let before_guard =
            self.pending_before_guard().or(self.unknown_after.clone().filter(|_| is_held_back));
        let rests_on_absence =
            (!pending && attempt.saw_absence()).then(|| self.bringer("")).flatten();
        let before_render = self.pending_before_render();
        requisite
            .or(before_guard.map(|earlier| format!("its guard is checked again after {earlier}")))
            .or(before_render
                .map(|earlier| format!("its template is rendered again after {earlier}")))
            .or(rests_on_absence.map(|earlier| format!("known after {earlier}")))
    }

    /// The earlier state that may keep this one from running at all, and so from failing.
    fn may_be_spared_by(&self) -> Option<String> {
        let call = self.call.filter(|call| !call.peek && self.context.mode == Mode::DryRun)?;
        let trigger = |condition: &Condition| match *condition {
            Condition::Requisite(kind, Source::Step(step)) if crate::walk::is_trigger(kind) => {
                Some(self.context.steps[step].id.clone())
            }
            _ => None,
        };
        let trigger = self.context.steps[self.step].flow.conditions.iter().find_map(trigger);
        trigger.filter(|_| call.caveat.is_some()).or_else(|| self.pending_before_guard())
    }

    /// A guard that looks at the real host may give another answer once this state has run.
    fn pending_before_guard(&self) -> Option<String> {
        let is_blind = self.task.guards.as_deref().is_some_and(guards::is_blind_to_plan);
        locked(&self.context.outlook).last_pending.clone().filter(|_| is_blind)
    }

    /// A template that asks the host may get other answers once this state has run.
    fn pending_before_render(&self) -> Option<String> {
        let is_late = matches!(self.task.supply, Supply::Late);
        locked(&self.context.outlook).last_pending.clone().filter(|_| is_late)
    }
}

/// Ends a step of a dry run, and returns its promise. If the step may do something other than was
/// forecast, later states that look at what it names are uncertain too.
pub fn conclude(context: &RunContext, step: usize, outcome: &Outcome) -> Promise {
    let mut promise = locked(&context.outlook).promises.remove(&step).unwrap_or_default();
    let is_undecided = outcome.status == Status::Undecided;
    if context.mode == Mode::DryRun && outcome.status.result().is_none() {
        let is_latest = context.host.unknown_after().as_ref() == Some(&context.steps[step].id);
        if is_undecided || is_latest {
            locked(&context.outlook).bringers.admit(step);
        }
    }
    if context.mode != Mode::DryRun || !is_undecided && outcome.caveat.is_none() {
        return promise;
    }
    let (id, task) = (&context.steps[step].id, &context.steps[step].task);
    // What the plan marks as uncertain, without naming its changes, is left open.
    if is_undecided || promise.effects.is_empty() {
        promise.latitude = Latitude::Open;
    }
    if promise.effects.is_empty() {
        locked(&context.outlook).last_pending.get_or_insert_with(|| id.clone());
        if context.host.unknown_after().is_none() {
            context.host.note_unforeseen(id);
        }
    }
    let is_name = |(argument, text): &(&Value, &str)| {
        argument.as_str() == Some("name") || text.starts_with('/') && !text.contains('\n')
    };
    let texts = task.arguments.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    texts.filter(is_name).for_each(|(_, text)| context.host.doubt(text, None, id));
    for path in promise.effects.iter().filter_map(|effect| effect.subject.strip_prefix(FILE)) {
        context.host.doubt_path(path.as_ref(), id);
    }
    promise
}
