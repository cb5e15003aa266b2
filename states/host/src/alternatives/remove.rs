use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::Group;
use crate::arguments::{Line, Word};
use crate::{Diff, State};

arguments! {
    /// Withdraws a program from the alternatives for a generic name.
    ///
    /// ```yaml
    /// editor:
    ///   alternatives.remove:
    ///     - path: /bin/nano
    /// ```
    pub struct Remove {
        /// The generic name.
        name: Word,
        /// The program.
        path: Line,
    }
}

impl State for Remove {
    const NAME: &'static str = "alternatives.remove";
    type Supplied = ();
    type Observed = Group;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Group> {
        host.attempt.note_absence();
        Group::observe(&self.name, host)
    }

    fn diff(&self, mut group: Group) -> Result<Diff> {
        let Self { name, path: Line(path) } = self;
        if group.priorities.remove(path).is_none() {
            return Ok(Diff::unchanged(format!("{path} is not an alternative for {name}")));
        }
        let (comment, changes) =
            (format!("withdraw {path} from {name}"), Map::new().with("removed", path));
        Ok(group.change(comment, changes, &["--remove", name, path]).destructive())
    }
}
