use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Modules, Observed, is_about};
use crate::arguments::Validation;
use crate::{Diff, State};

arguments! {
    /// Unloads kernel modules.
    ///
    /// ```yaml
    /// pcspkr:
    ///   kmod.absent
    /// ```
    pub struct Absent {
        modules: Modules,
        /// If false, `persist` deletes a module's line instead of making it a comment.
        comment: bool = true,
    }
}

impl State for Absent {
    const NAME: &'static str = "kmod.absent";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.modules.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        host.attempt.note_absence();
        self.modules.observe(host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let diff = observed.switch(false)?;
        let Some(list) = observed.boot_list else { return Ok(diff) };
        let edit = |line: &str| match self.modules.names().iter().any(|name| is_about(line, name)) {
            true => self.comment.then(|| format!("#{line}")),
            false => Some(line.to_owned()),
        };
        let rest: String = list.text_or_nothing().split_inclusive('\n').filter_map(edit).collect();
        Ok(diff.and(list.reduce_to(&rest)?))
    }
}
