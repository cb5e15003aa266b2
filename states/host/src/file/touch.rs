use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, Contents, FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::changes::shown;
use crate::editing::Steps;
use crate::{Diff, State};

arguments! {
    /// Creates an empty file, or sets the times of one that exists.
    ///
    /// It is a change on every run, unless both times are given and the file has them.
    ///
    /// ```yaml
    /// /var/log/app/audit.log:
    ///   file.touch:
    ///     - makedirs: true
    /// ```
    pub struct Touch {
        /// The absolute path.
        name: PathBuf,
        /// The time of access, in seconds since 1970. By default now.
        atime: Option<i64>,
        /// The time of modification, in seconds since 1970. By default now.
        mtime: Option<i64>,
        /// Creates the folders above the file.
        makedirs: bool = false,
    }
}

impl State for Touch {
    const NAME: &'static str = "file.touch";
    type Supplied = ();
    type Observed = Located;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Located> {
        host.locate(&self.name, LastLink::Follow)
    }

    fn diff(&self, target: Located) -> Result<Diff> {
        let mut steps = Steps::default();
        let (accessed, modified) = (self.atime, self.mtime);
        match &target.entry {
            Some(entry) if (Some(entry.accessed), Some(entry.modified)) == (accessed, modified) => {
                return Ok(steps.finish("touch", &self.name));
            }
            Some(_) => steps.changes.set("touched", shown(&self.name)),
            None => {
                let (path, access) = (target.path.clone(), Access::default());
                steps.make_parents(&target, self.makedirs.then_some(&access))?;
                let contents = Contents::Bytes(Vec::new());
                steps.push(FileAction::Write { path, contents, access, like: None });
                steps.changes.set("new", shown(&self.name));
            }
        }
        steps.push(FileAction::SetTimes { path: target.path, accessed, modified });
        Ok(steps.finish("touch", &self.name))
    }
}
