use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use crate::{Diff, State};

arguments! {
    /// Fails if a path exists. It changes nothing.
    ///
    /// ```yaml
    /// /etc/maintenance:
    ///   file.missing
    /// ```
    pub struct Missing {
        /// The absolute path.
        name: PathBuf,
    }
}

impl State for Missing {
    const NAME: &'static str = "file.missing";
    type Supplied = ();
    type Observed = bool;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<bool> {
        host.exists(&self.name)
    }

    fn diff(&self, exists: bool) -> Result<Diff> {
        let name = self.name.display();
        if exists {
            return Err(Failure::new(format!("{name} exists")));
        }
        Ok(Diff::unchanged(format!("{name} does not exist")))
    }
}
