//! The released contract, kept so that programs written against it still build. It has no typed
//! actions, so nothing can hold it to a plan.

#![allow(deprecated)]

use std::sync::Arc;

use async_trait::async_trait;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Map, Outcome, Report, Status};
use saltmarsh_network_modules::{Hands, Result, Vantage};

use crate::{Function, Loaded, Planned};

#[deprecated(note = "implement `RemoteState`")]
pub trait State: Arguments + Send + Sync + 'static {
    const NAME: &'static str;
    const REACTS: bool = false;

    type Observed: Send + Sync;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        Ok(())
    }

    fn observe(
        &self,
        host: Arc<dyn Vantage>,
    ) -> impl Future<Output = Result<Self::Observed>> + Send;

    fn diff(&self, observed: &Self::Observed, watched_change: bool) -> Result<Diff>;

    fn apply(
        &self,
        observed: Self::Observed,
        diff: Diff,
        host: Arc<dyn Hands>,
    ) -> impl Future<Output = Result<Report>> + Send;
}

#[deprecated(note = "use `RemoteDiff`")]
#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub comment: String,
    pub changes: Map,
    pub destructive: bool,
    pub undecided: bool,
}

impl Diff {
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..Self::default() }
    }

    pub fn change(comment: impl Into<String>, changes: Map) -> Self {
        Self { changes, ..Self::unchanged(comment) }
    }

    pub fn undecided(comment: impl Into<String>) -> Self {
        Self { undecided: true, ..Self::unchanged(comment) }
    }
}

impl From<Diff> for Report {
    fn from(diff: Diff) -> Self {
        Self { comment: diff.comment, changes: diff.changes }
    }
}

impl Function {
    #[deprecated(note = "use `Function::new`")]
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

fn parse<S: State>(arguments: &Map) -> std::result::Result<S, Vec<ArgumentError>> {
    let state = S::parse(arguments)?;
    state.validate().map_err(|error| vec![error])?;
    Ok(state)
}

struct Diffed<S: State>(S, S::Observed, Diff);

#[async_trait]
impl<S: State> Loaded for S {
    async fn plan(
        self: Box<Self>,
        host: Arc<dyn Vantage>,
        watched_change: bool,
    ) -> Result<Box<dyn Planned>> {
        let observed = self.observe(host).await?;
        let diff = self.diff(&observed, watched_change)?;
        Ok(Box::new(Diffed(*self, observed, diff)))
    }
}

#[async_trait]
impl<S: State> Planned for Diffed<S> {
    fn forecast(&self) -> Outcome {
        let Diff { comment, changes, destructive, undecided } = self.2.clone();
        let status = Status::forecast(undecided, !changes.is_empty());
        Outcome { changes, destructive, ..Outcome::new(status, comment) }
    }

    async fn apply(self: Box<Self>, host: Arc<dyn Hands>) -> Result<Outcome> {
        let Self(state, observed, diff) = *self;
        let destructive = diff.destructive;
        let report = state.apply(observed, diff, host).await?;
        Ok(Outcome { destructive, ..Outcome::applied(report.comment, report.changes) })
    }
}

#[cfg(test)]
mod tests;
