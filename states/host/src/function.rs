//! A state function with its types erased, as the registry and the engine hold it.

use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Parameter};
use saltmarsh_model::{Failure, Map};

use crate::{Controller, Diff, Report, State};

type Checked<T> = std::result::Result<T, Vec<ArgumentError>>;
type Load = fn(&Map, &[u8]) -> Result<Box<dyn Loaded>>;

/// The controller's side of a function.
pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    pub reacts: bool,
    pub reboots: bool,
    pub parameters: fn() -> Vec<Parameter>,
    pub validate: fn(&Map) -> Checked<()>,
    /// On the controller: gathers what `load` needs besides the arguments.
    pub supply: fn(&Map, &dyn Controller) -> Result<Vec<u8>>,
    /// On the host.
    pub load: Load,
}

/// The runner's side of a function. It has no docs, validation or `supply`, so that those are not
/// linked into the runner.
#[non_exhaustive]
pub struct Loader {
    pub name: &'static str,
    pub reacts: bool,
    pub reboots: bool,
    pub service: fn(&Map) -> Option<String>,
    pub load: Load,
}

/// A state that is ready to run.
pub trait Loaded: Send + Sync {
    fn plan(&self, host: &Observer<'_>) -> Result<Diff>;
    fn plan_reaction(&self, host: &Observer<'_>) -> Result<Diff>;
    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report>;

    /// See [`State::intent`].
    fn intent(&self, _host: &Observer<'_>) -> Result<Map> {
        Ok(Map::new())
    }
}

impl Function {
    pub const fn of<S: State>() -> Self {
        Self {
            name: S::NAME,
            doc: S::DOC,
            reacts: S::REACTS,
            reboots: S::REBOOTS,
            parameters: S::parameters,
            validate: |arguments| parse::<S>(arguments).map(drop),
            supply: |arguments, controller| {
                postcard::to_stdvec(&parse::<S>(arguments)?.supply(controller)?).map_err(garbled)
            },
            load: |arguments, supplied| with_supplied(parse::<S>(arguments)?, supplied),
        }
    }
}

impl Loader {
    pub(crate) const fn of<S: State>() -> Self {
        Self {
            name: S::NAME,
            reacts: S::REACTS,
            reboots: S::REBOOTS,
            service: S::SERVICE,
            // The controller has validated the arguments.
            load: |arguments, supplied| {
                crate::slots::unpack(arguments, supplied, |arguments, supplied| {
                    with_supplied(S::parse(arguments)?, supplied)
                })
            },
        }
    }
}

fn with_supplied<S: State>(state: S, supplied: &[u8]) -> Result<Box<dyn Loaded>> {
    Ok(Box::new(Typed { state, supplied: postcard::from_bytes(supplied).map_err(garbled)? }))
}

fn parse<S: State>(arguments: &Map) -> Checked<S> {
    let state = S::parse(arguments)?;
    state.validate().map_err(|error| vec![error])?;
    Ok(state)
}

pub(crate) fn garbled(error: postcard::Error) -> Failure {
    Failure::new(format!("cannot pass the state's data to the host: {error}"))
}

struct Typed<S: State> {
    state: S,
    supplied: S::Supplied,
}

impl<S: State> Loaded for Typed<S> {
    fn plan(&self, host: &Observer<'_>) -> Result<Diff> {
        self.state.diff(self.state.observe(&self.supplied, host)?)
    }

    fn plan_reaction(&self, host: &Observer<'_>) -> Result<Diff> {
        self.state.react(self.state.observe(&self.supplied, host)?)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.state.apply(diff, host)
    }

    fn intent(&self, host: &Observer<'_>) -> Result<Map> {
        self.state.intent(&self.supplied, host)
    }
}
