use saltmarsh_host_modules::functions::Call;
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::calls;
use super::changing::Work;
use crate::arguments::{Open, PassedOn, Validation};
use crate::{Controller, Diff, Report, State, pkg};

arguments! {
    /// Calls execution functions. A dry run calls none.
    ///
    /// Each function is a key, with a list of its arguments. In the older syntax `name` is the
    /// function and the other arguments are its own, with `m_name` for its `name`. The state
    /// fails if a function returns false, and otherwise always counts as a change.
    ///
    /// Besides the functions that templates can call on a host, there are some that change it,
    /// such as `service.restart` and `pkg.install`. The list of functions marks them.
    ///
    /// ```yaml
    /// restart-cron:
    ///   module.run:
    ///     - service.systemctl_reload: []
    ///     - service.restart:
    ///       - name: cron
    /// ```
    pub struct Known {
        /// The function, unless the functions are given as keys.
        name: String,
        _others: PassedOn,
    }
}

pub type Run = Open<Known>;

impl Run {
    fn work(
        &self,
        check: impl Fn(&Work) -> Result<()>,
    ) -> std::result::Result<Vec<(Call, Work)>, ArgumentError> {
        let plan = |call: Call| {
            let argument = if calls::are_keys(&self.others) { call.label.as_str() } else { "name" };
            let refuse =
                |failure| ArgumentError::new(argument, format!("`{}`: {failure}", call.function));
            let work = Work::of(&call).and_then(|work| check(&work).map(|()| work));
            Ok((call.clone(), work.map_err(refuse)?))
        };
        calls::read(&self.known.name, &self.others)?.into_iter().map(plan).collect()
    }
}

impl State for Run {
    const NAME: &'static str = "module.run";
    const REACTS: bool = true;
    /// For each call, what the state function that does its work was supplied with.
    type Supplied = Vec<Vec<u8>>;
    /// What each call comes to.
    type Observed = Vec<(Call, Diff)>;

    fn validate(&self) -> Validation {
        self.work(Work::validate).map(drop)
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        self.work(|_| Ok(()))?.iter().map(|(_, work)| work.supply(controller)).collect()
    }

    fn observe(&self, supplied: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed> {
        let plan = |((call, work), supplied): ((Call, Work), &Vec<u8>)| {
            let diff = work.plan(supplied, host)?;
            Ok((call, diff))
        };
        self.work(|_| Ok(()))?.into_iter().zip(supplied).map(plan).collect()
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        let names = Vec::from_iter(observed.iter().map(|(call, _)| call.function.as_str()));
        let mut all = Diff::change(format!("call {}", names.join(", ")), Map::new(), Vec::new());
        for (call, Diff { changes, actions, destructive, .. }) in observed {
            all.changes.set(
                call.label,
                if changes.is_empty() { Value::from(true) } else { changes.into() },
            );
            all.actions.extend(actions);
            all.destructive |= destructive;
        }
        Ok(all)
    }

    fn apply(
        &self,
        Diff { comment, mut changes, actions, .. }: Diff,
        host: &Actor<'_>,
    ) -> Result<Report> {
        for action in &actions {
            let Action::Call(call) = action else {
                host.perform(action)?;
                continue;
            };
            let result = host.call(call)?;
            let code = result.as_map().and_then(|map| map.field("retcode"));
            if result.as_bool() == Some(false) || code.is_some_and(Value::is_truthy) {
                let failure =
                    Failure::new(format!("{} failed: it returned {result}", call.function));
                return Err(failure.with_changes(Map::new().with(&call.label, result)));
            }
            changes.set(&call.label, result);
        }
        let comment = pkg::mention(comment, &pkg::unreachable_during(&actions, &host.observer));
        Ok(Report { comment, changes })
    }
}
