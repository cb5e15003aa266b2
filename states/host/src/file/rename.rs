use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::changes::shown;
use crate::editing::Steps;
use crate::{Diff, State};

arguments! {
    /// Moves a file, link or folder. If the source is gone, there is nothing to do.
    ///
    /// ```yaml
    /// /etc/app/app.conf:
    ///   file.rename:
    ///     - source: /etc/app.conf
    ///     - makedirs: true
    /// ```
    pub struct Rename {
        /// The absolute path to move it to.
        name: PathBuf,
        /// The absolute path of what is moved.
        source: PathBuf,
        /// Replaces what is at `name`. Otherwise that stays, and nothing is moved.
        force: bool = false,
        /// Creates the folders above `name`.
        makedirs: bool = false,
    }
}

impl State for Rename {
    const NAME: &'static str = "file.rename";
    type Supplied = ();
    type Observed = (Located, Located);

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        Ok((host.locate(&self.source, LastLink::Keep)?, host.locate(&self.name, LastLink::Keep)?))
    }

    fn diff(&self, (source, target): Self::Observed) -> Result<Diff> {
        if source.entry.is_none() {
            return Ok(Diff::unchanged(format!("{} is gone already", self.source.display())));
        }
        if target.entry.is_some() && !self.force {
            return Ok(Diff::unchanged(format!("{} exists, and stays", self.name.display())));
        }
        let mut steps = Steps::default();
        steps.make_way(&source, &target)?;
        steps.make_parents(&target, self.makedirs.then_some(&Access::default()))?;
        steps.changes.set(shown(&self.name), shown(&self.source));
        steps.push(FileAction::Rename { from: source.path, path: target.path });
        Ok(steps.finish(&format!("move {} to", self.source.display()), &self.name))
    }
}
