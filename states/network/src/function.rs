//! A state function with its types erased, as the registry and the engine hold it.

use std::sync::Arc;

use async_trait::async_trait;
use saltmarsh_model::arguments::{ArgumentError, Parameter};
use saltmarsh_model::promise::Effect;
use saltmarsh_model::{Failure, Map, Outcome, Status};
use saltmarsh_network_modules::{
    Announcement, HostWriter, RemoteActor, RemoteObserver, Result, ServerError, ServerResult,
};
use tokio::time::Instant;

use crate::wait::{Wait, if_answered, mention_if_slow};
use crate::{RemoteDiff, RemoteState};

/// A race with another client is no fault of the server, so this many do not count as waiting.
const MAX_CONFLICTS: usize = 5;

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
        host: Arc<dyn RemoteObserver>,
        watched_change: bool,
    ) -> Result<Box<dyn Planned>>;
}

/// A state that has been observed and diffed once.
#[async_trait]
pub trait Planned: Send {
    fn forecast(&self) -> Outcome;

    /// Ends a dry run: the forecast, and all that a real run may do. With `carry`, the later
    /// states of the dry run see that.
    async fn announce(self: Box<Self>, _carry: bool) -> Result<(Outcome, Vec<Effect>)> {
        Ok((self.forecast(), Vec::new()))
    }

    /// Ends a real run.
    async fn converge(self: Box<Self>, _actor: &RemoteActor) -> Result<Outcome> {
        Err(Failure::new("this state has no actions that could be checked and logged"))
    }

    /// As `converge`, with no promise to keep.
    async fn apply(self: Box<Self>, host: Arc<dyn HostWriter>) -> Result<Outcome>;
}

impl Function {
    pub const fn new<S: RemoteState>() -> Self {
        Self {
            name: S::NAME,
            doc: S::DOC,
            reacts: S::REACTS,
            parameters: S::parameters,
            validate: |arguments| parse::<S>(arguments).map(drop),
            load: |arguments| Ok(Box::new(Parsed(parse::<S>(arguments)?))),
        }
    }
}

pub(crate) fn parse<S: RemoteState>(arguments: &Map) -> Checked<S> {
    let state = S::parse(arguments)?;
    state.validate().map_err(|error| vec![error])?;
    Ok(state)
}

struct Parsed<S>(S);

/// What every round of one attempt has in common.
struct Rounds<S> {
    state: S,
    host: Arc<dyn RemoteObserver>,
    watched_change: bool,
    began: Instant,
}

struct FirstRound<S: RemoteState> {
    rounds: Rounds<S>,
    /// Or why the server is not ready.
    seen: std::result::Result<(S::Observed, RemoteDiff), String>,
}

impl<S: RemoteState> Rounds<S> {
    async fn observe_and_diff(&self) -> ServerResult<(S::Observed, RemoteDiff)> {
        let observed = self.state.observe(&self.host).await?;
        let diff = match self.watched_change {
            true => self.state.react(&observed)?,
            false => self.state.diff(&observed)?,
        };
        Ok((observed, diff))
    }

    async fn apply(
        &self,
        (observed, diff): (S::Observed, RemoteDiff),
        earlier: &mut Outcome,
        actor: &RemoteActor,
    ) -> ServerResult<Outcome> {
        actor.check_ahead(&diff.actions).await?;
        let (changes, destructive) = (diff.changes.clone(), diff.destructive);
        let result = self.state.apply(observed, diff, actor).await;
        let mut add = |changes: Map| {
            // An earlier round saw more of what was there before.
            for (key, change) in changes {
                earlier.changes.entry(key).or_insert(change);
            }
            earlier.destructive |= destructive;
        };
        match result {
            Ok(report) => {
                add(report.changes);
                let outcome = Outcome::applied(report.comment, earlier.changes.clone());
                Ok(Outcome { destructive: earlier.destructive, ..outcome })
            }
            Err(error) => {
                // A request that timed out may have taken effect, and must then count as ours.
                if actor.take_has_acted() {
                    add(changes);
                }
                Err(error)
            }
        }
    }
}

#[async_trait]
impl<S: RemoteState> Loaded for Parsed<S> {
    async fn plan(
        self: Box<Self>,
        host: Arc<dyn RemoteObserver>,
        watched_change: bool,
    ) -> Result<Box<dyn Planned>> {
        let rounds = Rounds { state: self.0, host, watched_change, began: Instant::now() };
        let seen = match rounds.state.retry() {
            None => Ok(rounds.observe_and_diff().await.map_err(ServerError::into_failure)?),
            Some(retry) if retry.goal.is_some() => if_answered(rounds.observe_and_diff().await)?,
            Some(_) => {
                if_answered(mention_if_slow(&*rounds.host, rounds.observe_and_diff()).await)?
            }
        };
        Ok(Box::new(FirstRound { rounds, seen }))
    }
}

#[async_trait]
impl<S: RemoteState> Planned for FirstRound<S> {
    fn forecast(&self) -> Outcome {
        let Rounds { state, host, .. } = &self.rounds;
        match &self.seen {
            Ok((_, diff)) => {
                let status = Status::forecast(diff.undecided, !diff.is_empty());
                let (changes, destructive) = (diff.changes.clone(), diff.destructive);
                Outcome { changes, destructive, ..Outcome::new(status, &diff.comment) }
            }
            Err(reason) => {
                let wait = state.retry().filter(|retry| retry.goal.is_some());
                let text = wait.map_or(reason.clone(), |wait| wait.describe(&**host, reason));
                Outcome::new(Status::Undecided, text)
            }
        }
    }

    async fn announce(self: Box<Self>, carry: bool) -> Result<(Outcome, Vec<Effect>)> {
        let mut outcome = self.forecast();
        let Ok((_, diff)) = &self.seen else { return Ok((outcome, Vec::new())) };
        let announced = match Announcement::of(&diff.actions, &*self.rounds.host, carry).await {
            // A state that cannot see its server yet cannot be sure to fail either.
            Err(_) if diff.undecided => Announcement::default(),
            announced => announced?,
        };
        if let Some(nested) = announced.undecided {
            (outcome.status, outcome.caveat) = (Status::Undecided, nested.caveat);
        }
        Ok((outcome, announced.effects))
    }

    async fn converge(self: Box<Self>, actor: &RemoteActor) -> Result<Outcome> {
        let Self { rounds, seen } = *self;
        let wait = rounds.state.retry().map(|retry| Wait::new(retry, &*rounds.host, rounds.began));
        let mut seen = seen.map_err(ServerError::NotYet);
        let (mut earlier, mut conflicts) = (Outcome::applied("", Map::new()), 0);
        loop {
            let error = match seen {
                Ok(seen) => match rounds.apply(seen, &mut earlier, actor).await {
                    Ok(outcome) => return Ok(outcome),
                    Err(error) => error,
                },
                Err(error) => error,
            };
            match &wait {
                _ if actor.take_had_conflict() && conflicts < MAX_CONFLICTS => conflicts += 1,
                Some(wait) => wait.pause(error).await?,
                None => return Err(error.into_failure()),
            }
            seen = rounds.observe_and_diff().await;
        }
    }

    async fn apply(self: Box<Self>, host: Arc<dyn HostWriter>) -> Result<Outcome> {
        let actor = RemoteActor::new(host, None);
        self.converge(&actor).await.map_err(|failure| actor.with_noted_changes(failure))
    }
}
