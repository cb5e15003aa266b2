use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::config::{Config, Scope};
use crate::arguments::{Flags, Pattern, Validation};
use crate::{Diff, State};

arguments! {
    /// Removes keys from git's configuration.
    ///
    /// ```yaml
    /// 'color\..+':
    ///   git.config_unset:
    ///     - global: true
    /// ```
    pub struct ConfigUnset {
        /// A regular expression that matches whole keys.
        name: String,
        /// Removes only the values in which this is found.
        value_regex: String = String::new(),
        /// If false, it is an error if several values of one key would go.
        all: bool = false,
        scope: Scope,
    }
}

impl State for ConfigUnset {
    const NAME: &'static str = "git.config_unset";
    type Supplied = ();
    type Observed = Config;

    fn validate(&self) -> Validation {
        self.scope.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Config> {
        host.attempt.note_absence();
        self.scope.observe(host)
    }

    fn diff(&self, mut config: Config) -> Result<Diff> {
        let keys = Pattern::new(&format!("(?i)^(?:{})$", self.name), Flags::MULTILINE)?;
        let values = Pattern::new(&self.value_regex, Flags::MULTILINE)?;
        let mut diff = Diff::unchanged(format!("no key matches {}", self.name));
        for key in Vec::from_iter(config.keys().cloned()) {
            let (mut going, mut staying) = (Vec::new(), Vec::new());
            for value in config.values(&key) {
                let goes = keys.is_match(&key)? && values.is_match(&value)?;
                if goes { &mut going } else { &mut staying }.push(value);
            }
            if going.len() > 1 && !self.all {
                return Err(Failure::new(format!(
                    "{key} has several values; `all: true` removes them"
                )));
            }
            if !going.is_empty() {
                let (changes, actions) = (Map::new().with(&key, going), config.set(&key, &staying));
                diff =
                    diff.and(Diff::change(format!("unset {key}"), changes, actions).destructive());
            }
        }
        Ok(diff)
    }
}
