//! A state function with its types erased, as the registry and the engine hold it.

use std::sync::Arc;

use async_trait::async_trait;
use saltmarsh_model::arguments::{ArgumentError, Parameter};
use saltmarsh_model::{Map, Outcome, Status};
use saltmarsh_network_modules::{Hands, Result, Vantage};

use crate::{Diff, State};

type Checked<T> = std::result::Result<T, Vec<ArgumentError>>;

pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    pub reacts: bool,
    pub parameters: fn() -> Vec<Parameter>,
    pub validate: fn(&Map) -> Checked<()>,
    pub load: fn(&Map) -> Checked<Box<dyn Loaded>>,
}

#[async_trait]
pub trait Loaded: Send {
    async fn plan(
        self: Box<Self>,
        host: Arc<dyn Vantage>,
        watched_change: bool,
    ) -> Result<Box<dyn Planned>>;
}

/// A state that has been observed and diffed.
#[async_trait]
pub trait Planned: Send {
    fn forecast(&self) -> Outcome;
    async fn apply(self: Box<Self>, host: Arc<dyn Hands>) -> Result<Outcome>;
}

impl Function {
    pub const fn of<S: State>() -> Self {
        Self {
            name: S::NAME,
            doc: S::DOC,
            reacts: S::REACTS,
            parameters: S::parameters,
            validate: |arguments| parse::<S>(arguments).map(drop),
            load: |arguments| Ok(Box::new(parse::<S>(arguments)?)),
        }
    }
}

fn parse<S: State>(arguments: &Map) -> Checked<S> {
    let state = S::parse(arguments)?;
    state.validate().map_err(|error| vec![error])?;
    Ok(state)
}

struct Typed<S: State> {
    state: S,
    observed: S::Observed,
    diff: Diff,
}

#[async_trait]
impl<S: State> Loaded for S {
    async fn plan(
        self: Box<Self>,
        host: Arc<dyn Vantage>,
        watched_change: bool,
    ) -> Result<Box<dyn Planned>> {
        let observed = self.observe(host).await?;
        let diff = self.diff(&observed, watched_change)?;
        Ok(Box::new(Typed { state: *self, observed, diff }))
    }
}

#[async_trait]
impl<S: State> Planned for Typed<S> {
    fn forecast(&self) -> Outcome {
        let Diff { comment, changes, destructive, undecided } = self.diff.clone();
        let status = Status::forecast(undecided, !changes.is_empty());
        Outcome { changes, destructive, ..Outcome::new(status, comment) }
    }

    async fn apply(self: Box<Self>, host: Arc<dyn Hands>) -> Result<Outcome> {
        let Self { state, observed, diff } = *self;
        let destructive = diff.destructive;
        let report = state.apply(observed, diff, host).await?;
        Ok(Outcome { destructive, ..Outcome::applied(report.comment, report.changes) })
    }
}
