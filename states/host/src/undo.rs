//! The steps of `saltmarsh undo`. No SLS can name this function, as its name has no dot.

use saltmarsh_host_modules::history::Undo;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::history::{Errand, Move};
use saltmarsh_model::{Failure, FailureKind, Map};

use crate::function::garbled;
use crate::{Diff, Function, Loaded, Loader, Report};

const NAME: &str = "undo";
const MAX_NAMED: usize = 20;

/// The controller supplies an [`Errand`] by itself.
#[doc(hidden)]
pub static UNDO: Function = Function {
    name: NAME,
    doc: "",
    reacts: false,
    reboots: false,
    parameters: Vec::new,
    validate: |_| Ok(()),
    supply: |_, _| Err(Failure::new("a step of an undo is supplied with its job")),
    load,
};

pub const LOADER: Loader =
    Loader { name: NAME, reacts: false, reboots: false, service: |_| None, load };

fn load(_: &Map, supplied: &[u8]) -> Result<Box<dyn Loaded>> {
    Ok(Box::new(postcard::from_bytes::<Errand>(supplied).map_err(garbled)?))
}

impl Loaded for Errand {
    fn plan(&self, host: &Observer<'_>) -> Result<Diff> {
        match self {
            Self::Check { run, steps } => {
                judge(&Undo::of_run(run, host)?.changed_since(steps, host)?)
            }
            Self::Refuse { changed } => judge(changed),
            Self::Make { run, made, first } => plan_move(run, *made, *first, host),
        }
    }

    fn plan_reaction(&self, host: &Observer<'_>) -> Result<Diff> {
        self.plan(host)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        if !diff.actions.is_empty() {
            Undo::perform(&diff.actions, host)?;
        }
        Ok(diff.into())
    }
}

fn judge(changed: &[String]) -> Result<Diff> {
    if changed.is_empty() {
        return Ok(Diff::unchanged("nothing that it left has changed since"));
    }
    let mut message = "changed since that run, so nothing is taken back on this host:".to_owned();
    message.extend(changed.iter().take(MAX_NAMED).map(|it| format!("\n{it}")));
    if changed.len() > MAX_NAMED {
        message += &format!("\nand {} more", changed.len() - MAX_NAMED);
    }
    Err(Failure { kind: FailureKind::Drifted, ..Failure::new(message) })
}

fn plan_move(run: &str, made: Move, first: usize, host: &Observer<'_>) -> Result<Diff> {
    let way = Undo::of_run(run, host)?.plan(made, first, host)?;
    let words = match (way.actions.is_empty(), made.reacts) {
        (true, _) if !way.left.is_empty() => None,
        (true, false) => Some("it is as it was"),
        (true, true) => Some("it has reacted"),
        (false, false) => Some("take it back"),
        (false, true) => Some("react to what was taken back"),
    };
    let comment = Vec::from_iter(words.map(str::to_owned).into_iter().chain(way.left)).join("; ");
    Ok(Diff { destructive: way.destructive, ..Diff::change(comment, way.changes, way.actions) })
}
