use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::Group;
use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    /// Offers a program as an alternative for a generic name.
    ///
    /// ```yaml
    /// editor:
    ///   alternatives.install:
    ///     - link: /usr/bin/editor
    ///     - path: /opt/helix/hx
    ///     - priority: 60
    /// ```
    pub struct Install {
        /// The generic name.
        name: Word,
        /// The link by which it is run.
        link: Line,
        /// The program.
        path: Line,
        /// Unless one is chosen with `alternatives.set`, the highest is used.
        priority: i64,
    }
}

impl State for Install {
    const NAME: &'static str = "alternatives.install";
    type Supplied = ();
    type Observed = Group;

    fn validate(&self) -> Validation {
        ensure(self.link.starts_with('/'), "link", "`link` must be an absolute path")?;
        ensure(self.path.starts_with('/'), "path", "`path` must be an absolute path")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Group> {
        if !host.exists(self.path.0.as_ref())? {
            return Err(Failure::missing(format!("{} does not exist", self.path)));
        }
        Group::observe(&self.name, host)
    }

    fn diff(&self, mut group: Group) -> Result<Diff> {
        let Self { name, link: Line(link), path: Line(path), priority } = self;
        let old = group.priorities.insert(path.clone(), *priority);
        let moves = group.link.replace(link.clone()).is_some_and(|old| old != *link);
        if old == Some(*priority) && !moves {
            return Ok(Diff::unchanged(format!("{path} is an alternative for {name}")));
        }
        let changes = Map::new().with("link", link).with("path", path);
        let changes = changes.with("priority", old_and_new(old, *priority));
        let arguments = ["--install", link, name, path, &priority.to_string()];
        Ok(group.change(format!("offer {path} for {name}"), changes, &arguments))
    }
}
