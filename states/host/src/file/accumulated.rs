use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Value, arguments};

use crate::{Diff, State};

arguments! {
    /// Gathers text for the state that manages a file, which must require this one.
    ///
    /// `file.blockreplace` adds the text to its block. The template of `file.managed` finds it in
    /// `accumulator`, as a list under this state's name. It takes no guard.
    ///
    /// ```yaml
    /// tokens:
    ///   file.accumulated:
    ///     - filename: /etc/hosts
    ///     - text: 10.0.0.6 cache
    ///     - require_in:
    ///       - file: /etc/hosts
    ///
    /// /etc/hosts:
    ///   file.blockreplace:
    ///     - append_if_not_found: true
    /// ```
    pub struct Accumulated {
        /// The accumulator. States that give the same name add to one list.
        name: String,
        /// The `name` of the state that takes the text.
        filename: PathBuf,
        /// The text, or a list. What the accumulator has already is not added again.
        text: Value,
    }
}

/// The controller hands the text on, so there is nothing to do on the host.
impl State for Accumulated {
    const NAME: &'static str = "file.accumulated";
    type Supplied = ();
    type Observed = ();

    fn observe(&self, (): &(), _: &Observer<'_>) -> Result<()> {
        Ok(())
    }

    fn diff(&self, (): ()) -> Result<Diff> {
        Ok(Diff::unchanged(format!("gathered text for {}", self.filename.display())))
    }
}
