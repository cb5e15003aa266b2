use std::path::PathBuf;

use saltmarsh_host_modules::files::{FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::changes::shown;
use crate::{Diff, State};

arguments! {
    /// Removes a file, a link, or a folder with all that is in it.
    ///
    /// Links are never followed, and a mounted file system is never entered.
    ///
    /// ```yaml
    /// /etc/nginx/sites-enabled/default:
    ///   file.absent
    /// ```
    pub struct Absent {
        /// The absolute path to remove.
        name: PathBuf,
    }
}

impl State for Absent {
    const NAME: &'static str = "file.absent";
    type Supplied = ();
    type Observed = Located;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Located> {
        host.locate(&self.name, LastLink::Keep)
    }

    fn diff(&self, target: Located) -> Result<Diff> {
        let name = shown(&self.name);
        if target.path.parent().is_none() {
            return Err(Failure::new("will not remove /"));
        }
        if target.entry.is_none() {
            return Ok(Diff::unchanged(format!("{name} is absent")));
        }
        let remove = FileAction::Remove { path: target.path };
        let changes = Map::new().with("removed", &name);
        Ok(Diff::change(format!("remove {name}"), changes, vec![remove.into()]).destructive())
    }
}
