//! An undo that the host makes by itself, when it has lost its controller.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::history::{Heading, Note, Remember, Terms, moves};
use saltmarsh_model::{Blob, Failure};

use super::{Recorder, Recording, Undo};
use crate::{Attempt, Host, Result, Supervisor};

const MOVE_TIMEOUT: Duration = Duration::from_secs(600);

struct Alone(Recording);

/// Takes back the run of `recorder`, as the run `id`. The caller holds the host's lock, and no step
/// is at work. It goes on past what it cannot do, as the way in may lie beyond, and returns that.
pub fn undo_alone(recorder: &Recorder, id: &str) -> Result<Vec<String>> {
    if !recorder.has_acted() {
        return Ok(Vec::new());
    }
    let (host, own) = (Host::default(), &recorder.remember.heading);
    let reading = Attempt::unsupervised(MOVE_TIMEOUT);
    recorder.seal(&host.observer(&reading));
    let undo = Undo::open(&recorder.store, &own.run, &host.observer(&reading))?;
    let summary = recorder.store.open(&own.run, &host.observer(&reading))?.summary();
    let heading = Heading {
        run: id.into(),
        who: "the host itself (no new login was proven)".into(),
        undoes: Some(own.run.clone()),
        started: own.started + 1,
        ..own.clone()
    };
    let recorder = Arc::new(Recorder::new(
        recorder.store.clone(),
        Remember { heading, ..recorder.remember.clone() },
    ));

    let mut left = Vec::new();
    left.extend(summary.is_incomplete.then(|| "what the history had no room for".to_owned()));
    for step in &summary.steps {
        left.extend(step.lasting.iter().map(|words| format!("{}: {words}", step.note.id)));
        let keys = "only `saltmarsh undo` can put back etcd keys";
        left.extend(step.has_keys.then(|| format!("{}: {keys}", step.note.id)));
    }
    for (number, made) in moves(&Vec::from_iter(&summary.steps)).into_iter().enumerate() {
        let original = &summary.steps[made.step].note;
        let note = Note { number, ..original.clone() };
        let recording =
            Recording { recorder: Arc::clone(&recorder), note, terms: Terms::default() };
        let attempt = Attempt::new(MOVE_TIMEOUT, Arc::new(Alone(recording)));
        let done = undo.plan(made, 0, &host.observer(&attempt)).and_then(|restoration| {
            Undo::perform(&restoration.actions, &host.actor(&attempt)).map(|()| restoration.left)
        });
        let said = done.unwrap_or_else(|failure| vec![failure.message]);
        left.extend(said.into_iter().map(|words| format!("{}: {words}", original.id)));
    }
    recorder.seal(&host.observer(&Attempt::unsupervised(MOVE_TIMEOUT)));
    Ok(left)
}

impl super::Store {
    /// Whether an undo of `run` is remembered, or `None` if neither that nor the run is.
    pub fn is_undone(&self, run: &str) -> Option<bool> {
        let headings = self.headings();
        let is_undone = headings.iter().any(|it| it.undoes.as_deref() == Some(run));
        (is_undone || headings.iter().any(|it| it.run == run)).then_some(is_undone)
    }

    /// The run that `undo` takes back, if the host remembers that undo.
    pub fn undone_by(&self, undo: &str) -> Option<String> {
        self.headings().into_iter().find(|it| it.run == undo)?.undoes
    }
}

impl Supervisor for Alone {
    fn copy_blob(&self, _: Blob, _: &mut dyn Write, _: &Attempt) -> Result<()> {
        Err(Failure::new("the controller is gone"))
    }

    fn show_progress(&self, _: &str) {}

    fn recording(&self) -> Option<Recording> {
        Some(self.0.clone())
    }
}
