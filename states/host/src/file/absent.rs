use std::path::PathBuf;

use saltmarsh_host_modules::files::{FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::Url;
use saltmarsh_model::{Failure, Map, Value, arguments};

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
        description: Description,
    }
}

arguments! {
    /// Formulas let Jinja choose between `managed` and `absent`, and give both the same arguments.
    pub struct Description {
        /// Has no effect: it describes the file that is removed.
        source: Option<Url<Value>>,
        /// Has no effect: it describes the file that is removed.
        contents: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        contents_pillar: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        template: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        context: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        defaults: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        target: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        user: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        group: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        mode: Option<Value>,
        /// Has no effect: it describes the file that is removed.
        makedirs: Option<Value>,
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
