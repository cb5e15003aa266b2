use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, Value, arguments};

use super::config::{Config, Scope};
use crate::arguments::{Line, Validation, ensure};
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    /// Sets a key in git's configuration.
    ///
    /// ```yaml
    /// user.email:
    ///   git.config_set:
    ///     - value: ops@example.org
    ///     - global: true
    /// ```
    pub struct ConfigSet {
        /// The key.
        name: Line,
        /// Its only value.
        value: Option<String>,
        /// Its values: a list, or text with commas between them.
        multivar: Option<Value>,
        scope: Scope,
    }
}

impl ConfigSet {
    fn values(&self) -> Vec<String> {
        match &self.multivar {
            Some(Value::List(values)) => values.iter().map(Value::to_string).collect(),
            Some(text) => text.to_string().split(',').map(Into::into).collect(),
            None => Vec::from_iter(self.value.clone()),
        }
    }
}

impl State for ConfigSet {
    const NAME: &'static str = "git.config_set";
    type Supplied = ();
    type Observed = Config;

    fn validate(&self) -> Validation {
        let has_one = self.value.is_some() != self.multivar.is_some();
        ensure(has_one, "value", "exactly one of `value` and `multivar` is required")?;
        self.scope.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Config> {
        self.scope.observe(host)
    }

    fn diff(&self, mut config: Config) -> Result<Diff> {
        let (key, old, new) = (&self.name.0, config.values(&self.name), self.values());
        if old == new {
            return Ok(Diff::unchanged(format!("{key} is set")));
        }
        let actions = config.set(key, &new);
        Ok(Diff::change(format!("set {key}"), Map::new().with(key, old_and_new(old, new)), actions))
    }
}
