//! What controller and runner tell each other about a host's history of runs.
//!
//! [`Heading`], [`Note`] and [`Section`] are also stored on hosts, as JSON: a field may be added
//! with a default, and none may go.

use serde::{Deserialize, Serialize};

use crate::program::Watcher;

/// How a host is to remember a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remember {
    pub heading: Heading,
    /// How many runs the host keeps, this one included, and how many bytes.
    pub runs: usize,
    pub size: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heading {
    pub run: String,
    pub who: String,
    /// Seconds since 1970, by the controller's clock, so that all hosts agree.
    pub started: u64,
    /// The run that this one takes back.
    pub undoes: Option<String>,
    /// Its `--batch`.
    pub batching: Option<Section>,
}

/// What a state's keywords and the run's flags say about taking it back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// `undoable: false`.
    pub keeps_nothing: bool,
    /// It must fail rather than act without being remembered.
    pub is_relied_on: bool,
    /// `undo: COMMAND`.
    pub command: Option<String>,
    pub section: Option<Section>,
    pub delegate: Option<String>,
    /// For a visit, whose step has no conditions: a change can set it off.
    pub is_watcher: bool,
    /// For a visit: those that watch it at home.
    pub watchers: Vec<Watcher>,
}

/// The rollout that a step was in, with `batch` and `max_fail` as they are written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Section {
    pub group: String,
    pub batch: Option<String>,
    pub max_fail: Option<String>,
}

/// What a host remembers of a step, besides its actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// Its place in its own host's program.
    pub number: usize,
    pub id: String,
    pub function: String,
    pub identity: String,
    /// For a visit, the host whose state it is.
    pub visitor: Option<String>,
    /// The host that did its work, and so remembers it.
    pub delegate: Option<String>,
    pub section: Option<Section>,
    pub watchers: Vec<Watcher>,
    /// A change can set it off.
    pub is_watcher: bool,
    /// In an undo, the move that it makes.
    pub undoes: Option<Move>,
    /// The run of that move: the one in the heading, or a later one that paid its debt.
    pub undoes_in: Option<String>,
    /// Its timeout, in seconds.
    pub timeout: u64,
}

/// One step of an undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Move {
    /// A place in [`Summary::steps`].
    pub step: usize,
    /// It repeats the step's reaction, rather than puts back what the step replaced.
    pub reacts: bool,
}

/// What a step of an undo's job is to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Fail if anything that these steps left has changed since.
    Check { run: String, steps: Vec<usize> },
    /// Fail, as these subjects had changed when the job was made.
    Refuse { changed: Vec<String> },
    /// `first` is the earliest step that the job takes back in this history.
    Make { run: String, made: Move, first: usize },
}

/// A remembered run, without anything that it replaced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub heading: Heading,
    /// Something could not be written, so that the run did more than is listed.
    pub is_incomplete: bool,
    /// Why its steps cannot be read.
    pub damage: Option<String>,
    /// In the order in which they first acted.
    pub steps: Vec<StepSummary>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepSummary {
    pub note: Note,
    /// Such as "write file /etc/motd". A command's text is never among them.
    pub actions: Vec<String>,
    /// It replaced something that can be put back, or has an `undo` command.
    pub restores: bool,
    /// What it replaced are etcd keys, which the controller puts back.
    pub has_keys: bool,
    pub reaction: Option<Repeats>,
    /// What it did that cannot be taken back.
    pub lasting: Vec<String>,
}

/// What repeating a reaction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Repeats {
    Service,
    Command,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    /// Every remembered run, the oldest first.
    Runs,
    /// What these steps of a run left, and has changed since.
    Changed { run: String, steps: Vec<usize> },
    /// Whether an undo of the run has anything left to do.
    Remains { run: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Runs(Vec<Summary>),
    Changed(Vec<String>),
    Remains(bool),
}

impl StepSummary {
    /// Whether taking `earlier` back calls for this step's reaction again. A restart that no
    /// requisite set off is taken to be for the sake of all that came before it.
    pub fn reacts_to(&self, earlier: &Self) -> bool {
        let is_watched = |it: &Watcher| it.host.is_none() && it.identity == self.note.identity;
        let is_concerned = match self.reaction {
            None => false,
            Some(Repeats::Service) if !self.note.is_watcher => true,
            Some(_) => earlier.note.watchers.iter().any(is_watched),
        };
        is_concerned && earlier.note.visitor == self.note.visitor
    }
}

/// The moves that take back one host's `steps`, which are given in the order in which they ran.
///
/// They go in reverse. A reaction follows the last change that calls for it, so that a service
/// restarts once, with all of its old configuration.
pub fn moves(steps: &[&StepSummary]) -> Vec<Move> {
    // For each step that changes in the undo, the step whose restoring that waits for.
    let mut after: Vec<Option<usize>> = Vec::with_capacity(steps.len());
    let mut reactions = vec![Vec::new(); steps.len()];
    for (place, step) in steps.iter().enumerate() {
        let earlier =
            steps.iter().zip(&after).take(if step.reaction.is_some() { place } else { 0 });
        let last = earlier.filter(|(it, _)| step.reacts_to(it)).filter_map(|(_, at)| *at).min();
        last.into_iter().for_each(|last| reactions[last].push(place));
        after.push(last.or(step.restores.then_some(place)));
    }
    let at = |(place, reactions): (usize, Vec<usize>)| {
        let own = steps[place].restores.then_some(Move { step: place, reacts: false });
        own.into_iter().chain(reactions.into_iter().map(|step| Move { step, reacts: true }))
    };
    reactions.into_iter().enumerate().rev().flat_map(at).collect()
}
