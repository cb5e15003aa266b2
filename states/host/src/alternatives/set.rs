use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::Group;
use crate::arguments::{Line, Word};
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    /// Chooses which alternative a generic name stands for.
    ///
    /// ```yaml
    /// editor:
    ///   alternatives.set:
    ///     - path: /usr/bin/vim.basic
    /// ```
    pub struct Set {
        /// The generic name.
        name: Word,
        /// The program, which must be one of its alternatives.
        path: Line,
    }
}

impl State for Set {
    const NAME: &'static str = "alternatives.set";
    type Supplied = ();
    type Observed = Group;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Group> {
        Group::observe(&self.name, host)
    }

    fn diff(&self, mut group: Group) -> Result<Diff> {
        let Self { name, path: Line(path) } = self;
        if !group.priorities.contains_key(path) {
            return Err(Failure::missing(format!("{path} is not an alternative for {name}")));
        }
        let old = group.current.replace(path.clone());
        if old.as_ref() == Some(path) {
            return Ok(Diff::unchanged(format!("{name} is {path}")));
        }
        group.is_manual = true;
        let changes = Map::new().with("path", old_and_new(old, path));
        Ok(group.change(format!("set {name} to {path}"), changes, &["--set", name, path]))
    }
}
