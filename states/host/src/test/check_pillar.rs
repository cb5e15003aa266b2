use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Value, arguments};

use crate::arguments::{Validation, ensure};
use crate::sources::look_up;
use crate::{Controller, Diff, State};

arguments! {
    /// Fails unless pillar has the given keys, with values of the given types.
    ///
    /// ```yaml
    /// settings:
    ///   test.check_pillar:
    ///     - present: [app:version]
    ///     - integer: [app:port]
    /// ```
    pub struct CheckPillar {
        /// Any text.
        name: String,
        /// Keys that may hold anything.
        present: Vec<String>,
        /// Keys that must hold true or false.
        boolean: Vec<String>,
        /// Keys that must hold a whole number.
        integer: Vec<String>,
        /// Keys that must hold text.
        string: Vec<String>,
        /// Keys that must hold a list.
        listing: Vec<String>,
        /// Keys that must hold a mapping.
        dictionary: Vec<String>,
        /// Lists the keys that passed.
        verbose: bool = false,
    }
}

type Test = fn(&Value) -> bool;

impl CheckPillar {
    /// Each key, with the name of its type and the test for it.
    fn checks(&self) -> impl Iterator<Item = (&str, &'static str, Test)> {
        let kinds: [(&Vec<String>, &'static str, Test); 6] = [
            (&self.present, "anything", |_| true),
            (&self.boolean, "true or false", |value| value.as_bool().is_some()),
            (&self.integer, "a whole number", |value| value.as_int().is_some()),
            (&self.string, "text", |value| value.as_str().is_some()),
            (&self.listing, "a list", |value| value.as_list().is_some()),
            (&self.dictionary, "a mapping", |value| value.as_map().is_some()),
        ];
        (kinds.into_iter())
            .flat_map(|(keys, kind, test)| keys.iter().map(move |key| (key.as_str(), kind, test)))
    }
}

impl State for CheckPillar {
    const NAME: &'static str = "test.check_pillar";
    /// What is wrong.
    type Supplied = Vec<String>;
    type Observed = Vec<String>;

    fn validate(&self) -> Validation {
        ensure(self.checks().next().is_some(), "present", "there is no pillar key to check")
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        for (key, kind, test) in self.checks() {
            match look_up("pillar", key, ":", controller)? {
                None => faults.push(format!("there is no `{key}` in pillar")),
                Some(value) if !test(&value) => {
                    faults.push(format!("pillar `{key}` is not {kind}"))
                }
                Some(_) => {}
            }
        }
        Ok(faults)
    }

    fn observe(&self, faults: &Vec<String>, _: &Observer<'_>) -> Result<Vec<String>> {
        Ok(faults.clone())
    }

    fn diff(&self, faults: Vec<String>) -> Result<Diff> {
        if !faults.is_empty() {
            return Err(Failure::new(faults.join("\n")));
        }
        let listed = self.checks().filter(|_| self.verbose);
        let listed: String = listed.map(|(key, kind, _)| format!("\n- {key}: {kind}")).collect();
        Ok(Diff::unchanged(format!("pillar is as it should be{listed}")))
    }
}
