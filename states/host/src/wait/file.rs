use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::{Condition, Pace, wait_state};
use crate::arguments::{Validation, at_most_one, ensure};
use crate::lossless;

arguments! {
    /// Waits until a path exists, or holds some text, or is gone.
    ///
    /// ```yaml
    /// /run/postgresql/.s.PGSQL.5432:
    ///   wait.file:
    ///     - timeout: 1m
    /// ```
    pub struct File {
        /// The absolute path.
        name: PathBuf,
        /// Text that the file must hold.
        contains: Option<String>,
        /// Waits until the path does not exist.
        absent: bool = false,
        pace: Pace,
    }
}

impl Condition for File {
    fn check(&self) -> Validation {
        ensure(self.name.is_absolute(), "name", "`name` must be an absolute path")?;
        at_most_one(&[("contains", self.contains.is_some()), ("absent", self.absent)])
    }

    fn goal(&self) -> String {
        let name = self.name.display();
        match &self.contains {
            Some(text) => format!("{name} holds `{text}`"),
            None if self.absent => format!("{name} is gone"),
            None => format!("{name} exists"),
        }
    }

    fn probe(&self, host: &Observer<'_>) -> Result<()> {
        match (host.exists(&self.name)?, &self.contains) {
            (true, _) if self.absent => Err(Failure::new("it exists")),
            (false, _) if !self.absent => Err(Failure::new("it does not exist")),
            (_, None) => Ok(()),
            (_, Some(wanted)) => {
                let held = lossless::decode(&host.read_file(&self.name)?.unwrap_or_default());
                held.contains(wanted)
                    .then_some(())
                    .ok_or_else(|| Failure::new("it lacks that text"))
            }
        }
    }
}

wait_state!(File, "wait.file");
