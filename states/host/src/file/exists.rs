use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use crate::{Diff, State};

arguments! {
    /// Fails unless a path exists. It changes nothing.
    ///
    /// ```yaml
    /// /etc/ssl/private/site.key:
    ///   file.exists
    /// ```
    pub struct Exists {
        /// The absolute path.
        name: PathBuf,
    }
}

impl State for Exists {
    const NAME: &'static str = "file.exists";
    type Supplied = ();
    type Observed = bool;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<bool> {
        host.exists(&self.name)
    }

    fn diff(&self, exists: bool) -> Result<Diff> {
        let name = self.name.display();
        if !exists {
            return Err(Failure::missing(format!("{name} does not exist")));
        }
        Ok(Diff::unchanged(format!("{name} exists")))
    }
}
