//! `environ.setenv`

use saltmarsh_host_modules::process::export;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Value, arguments};

use crate::arguments::{Validation, ensure};
use crate::{Diff, State};

arguments! {
    /// Sets environment variables for the commands and guards that come later in this run.
    ///
    /// The host is not changed, so this is never a change. A state's own `env` counts more.
    ///
    /// ```yaml
    /// PIP_NO_CACHE_DIR:
    ///   environ.setenv:
    ///     - value: '1'
    /// ```
    pub struct SetEnv {
        /// The variable, unless `value` is a mapping.
        name: String,
        /// Its value, or a mapping of several variables. False makes a variable empty.
        value: Value,
        /// False removes a variable instead.
        false_unsets: bool = false,
        /// Has no effect: the variables always hold for the rest of the run.
        update_minion: bool = false,
    }
}

impl SetEnv {
    fn variables(&self) -> std::result::Result<Vec<(String, Option<String>)>, ArgumentError> {
        let given = match &self.value {
            Value::Map(all) => all.iter().map(|(name, value)| (name.to_string(), value)).collect(),
            value => vec![(self.name.clone(), value)],
        };
        let read = |(name, value): (String, &Value)| {
            let is_name = !name.is_empty() && !name.contains(['=', '\0']);
            ensure(is_name, "name", &format!("`{name}` cannot be the name of a variable"))?;
            match value {
                Value::Bool(false) => Ok((name, (!self.false_unsets).then(String::new))),
                Value::String(text) if !text.contains('\0') => Ok((name, Some(text.to_string()))),
                _ => Err(ArgumentError::new(
                    "value",
                    format!("the value of {name} must be text or false; put it in quotes"),
                )),
            }
        };
        given.into_iter().map(read).collect()
    }
}

impl State for SetEnv {
    const NAME: &'static str = "environ.setenv";
    type Supplied = ();
    type Observed = Vec<String>;

    fn validate(&self) -> Validation {
        self.variables().map(drop)
    }

    /// Set here, so that the guards of a dry run see what those of a real run will.
    fn observe(&self, (): &(), _: &Observer<'_>) -> Result<Vec<String>> {
        let variables = self.variables()?;
        let names = variables.iter().map(|(name, _)| name.clone()).collect();
        export(variables);
        Ok(names)
    }

    fn diff(&self, names: Vec<String>) -> Result<Diff> {
        Ok(Diff::unchanged(format!("set for the rest of this run: {}", names.join(", "))))
    }
}
