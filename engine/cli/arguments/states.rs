//! Which states a command is about.

use clap::{Arg, Args};
use saltmarsh_fleet::Filter;
use saltmarsh_fleet::stored::Origin;
use saltmarsh_model::{Diagnostic, Map, Value};
use saltmarsh_sls::Selection;

#[derive(Args, Default)]
pub struct States {
    /// `highstate`, or the SLS to use
    #[arg(
        value_name = "highstate|SLS",
        required_unless_present = "orchestrate",
        value_delimiter = ','
    )]
    pub names: Vec<String>,
    /// Run the stages of this orchestrate file instead
    #[arg(long, value_name = "SLS", value_delimiter = ',', conflicts_with = "names")]
    pub orchestrate: Vec<String>,
    /// Only the states with such an ID, their requisites, and what reacts to them (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub only: Vec<String>,
    /// Leave out the states with such an ID (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub skip: Vec<String>,
    /// Remove what a highstate made and no longer declares
    #[arg(long, conflicts_with_all = ["orchestrate", "only", "skip", "forget"])]
    pub prune: bool,
    /// Leave that on the hosts, and stop listing it
    #[arg(long, conflicts_with_all = ["orchestrate", "only", "skip"])]
    pub forget: bool,
}

const ORCHESTRATE: &str = "orchestrate";
const ONLY: &str = "only";
const SKIP: &str = "skip";
const PRUNE: &str = "prune";
const FORGET: &str = "forget";

impl States {
    pub fn named(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    pub fn selection(&self) -> Selection {
        match self.names.as_slice() {
            [only] if only == "highstate" => Selection::Highstate,
            _ => Selection::Sls(self.sls_names()),
        }
    }

    pub fn sls_names(&self) -> Vec<String> {
        [self.names.clone(), self.orchestrate.clone()].concat()
    }

    pub fn filter(&self) -> Filter {
        Filter::new(self.only.clone(), self.skip.clone())
    }

    /// Adds to the settings of a plan or a run record.
    pub fn add_to(&self, mut settings: Map) -> Map {
        let switches = [
            (ORCHESTRATE, !self.orchestrate.is_empty()),
            (PRUNE, self.prune),
            (FORGET, self.forget),
        ];
        for (key, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
            settings.set(key, true);
        }
        for (key, globs) in [(ONLY, &self.only), (SKIP, &self.skip)] {
            if !globs.is_empty() {
                settings.set(key, globs.clone());
            }
        }
        settings
    }

    /// Takes out what `add_to` has added.
    pub fn without_own(mut settings: Map) -> Map {
        settings.retain(|key, _| {
            !matches!(key.as_str(), Some(ORCHESTRATE | ONLY | SKIP | PRUNE | FORGET))
        });
        settings
    }

    /// Those that a plan was made of. `self` may repeat its globs, but not differ from them.
    pub fn of_plan(&self, origin: &Origin) -> Result<Self, Diagnostic> {
        let globs = |key: &str, given: &[String]| {
            let kept = origin.settings.field(key).and_then(Value::as_list).unwrap_or_default();
            let kept = Vec::from_iter(kept.iter().map(Value::to_string));
            let covers = |one: &[String], other: &[String]| other.iter().all(|it| one.contains(it));
            if given.is_empty() || covers(&kept, given) && covers(given, &kept) {
                return Ok(kept);
            }
            let made = match kept.is_empty() {
                true => format!("without --{key}"),
                false => format!("with --{key} {}", kept.join(&format!(" --{key} "))),
            };
            Err(Diagnostic::error(format!("--{key} differs from the plan, which was made {made}"))
                .help(format!("leave --{key} out, or make a new plan")))
        };
        let (only, skip) = (globs(ONLY, &self.only)?, globs(SKIP, &self.skip)?);
        let switch = |key: &str, given: bool| match origin
            .settings
            .field(key)
            .is_some_and(Value::is_truthy)
        {
            false if given => Err(Diagnostic::error(format!("the plan was made without --{key}"))
                .help(format!("leave --{key} out, or make a new plan"))),
            kept => Ok(kept),
        };
        let (prune, forget) = (switch(PRUNE, self.prune)?, switch(FORGET, self.forget)?);
        let (names, rest) =
            (origin.states.clone(), Self { only, skip, prune, forget, ..Self::default() });
        Ok(match origin.settings.field(ORCHESTRATE).is_some_and(Value::is_truthy) {
            true => Self { orchestrate: names, ..rest },
            false => Self { names, ..rest },
        })
    }
}

/// `apply --plan` takes its states from the plan.
pub fn for_apply(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "names" => argument.required_unless_present("plan"),
        ORCHESTRATE => argument.conflicts_with("plan"),
        _ => argument,
    }
}

/// `show lowstate` makes no graph, so it could only ignore these flags.
pub fn for_lowstate(argument: Arg) -> Arg {
    let refuse = |_: &str| Err::<String, _>("`show graph` takes this flag; `show lowstate` cannot");
    match argument.get_id().as_str() {
        ORCHESTRATE | ONLY | SKIP => argument.hide(true).value_parser(refuse),
        // A switch that is left out is parsed too, as "false".
        PRUNE | FORGET => argument.hide(true).value_parser(move |given: &str| {
            if given == "false" { Ok(false) } else { refuse(given).map(|_| true) }
        }),
        _ => argument,
    }
}
