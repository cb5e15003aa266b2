use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::{Diff, State};

arguments! {
    /// Puts a message in the results.
    ///
    /// ```yaml
    /// reminder:
    ///   test.show_notification:
    ///     - text: Reboot to use the new kernel.
    /// ```
    pub struct ShowNotification {
        /// Any text.
        name: String,
        /// The message.
        text: String,
    }
}

impl State for ShowNotification {
    const NAME: &'static str = "test.show_notification";
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = ();

    fn observe(&self, (): &(), _: &Observer<'_>) -> Result<()> {
        Ok(())
    }

    fn diff(&self, (): ()) -> Result<Diff> {
        Ok(Diff::unchanged(&self.text))
    }

    fn react(&self, (): ()) -> Result<Diff> {
        Ok(Diff { comment: self.text.clone(), ..super::reaction() })
    }
}
