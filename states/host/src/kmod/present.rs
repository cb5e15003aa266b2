use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Modules, Observed, is_about};
use crate::arguments::Validation;
use crate::editing::with_line;
use crate::{Diff, State};

arguments! {
    /// Loads kernel modules. One that is built into the kernel counts as loaded.
    ///
    /// ```yaml
    /// br_netfilter:
    ///   kmod.present:
    ///     - persist: true
    /// ```
    pub struct Present {
        modules: Modules,
    }
}

impl State for Present {
    const NAME: &'static str = "kmod.present";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.modules.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        self.modules.observe(host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let diff = observed.switch(true)?;
        let Some(list) = observed.boot_list else { return Ok(diff) };
        let mut text = list.text_or_nothing().to_owned();
        for name in self.modules.names() {
            text = with_line(&text, name, |line| is_about(line, name).then_some(true));
        }
        Ok(diff.and(list.rewrite(&text)?))
    }
}
