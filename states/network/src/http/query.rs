use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerError, ServerResult};

use super::Check;
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Asks a URL once, from the host, and fails unless the answer is as expected.
    ///
    /// ```yaml
    /// http://localhost:8080/health:
    ///   http.query:
    ///     - status: 200
    ///     - match: ok
    /// ```
    pub struct Query {
        check: Check,
    }
}

pub enum Answer {
    Fits,
    Unfit(String),
    NotAsked,
}

impl Query {
    fn say_waiting(&self, host: &dyn RemoteObserver) {
        host.report_waiting(format!("waiting until {}", self.check.goal()));
    }
}

impl RemoteState for Query {
    const NAME: &'static str = "http.query";
    type Observed = Answer;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.check.request().map(drop)
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        if !self.check.only_looks() {
            return Ok(Answer::NotAsked);
        }
        self.say_waiting(&**host);
        Ok(self.check.observe(&**host, host.limit()).await?.map_or(Answer::Fits, Answer::Unfit))
    }

    // A dry run cannot tell whether the states before this one will mend a bad answer.
    fn diff(&self, answer: &Self::Observed) -> ServerResult<RemoteDiff> {
        Ok(match answer {
            Answer::Fits => RemoteDiff::unchanged(self.check.goal()),
            Answer::Unfit(reason) => {
                RemoteDiff::undecided(format!("fails unless {}; now {reason}", self.check.goal()))
            }
            Answer::NotAsked => RemoteDiff {
                actions: vec![self.check.action()?],
                ..RemoteDiff::undecided(format!(
                    "send {} to {}",
                    self.check.method, self.check.name
                ))
            },
        })
    }

    async fn apply(
        &self,
        answer: Answer,
        _: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let obstacle = match answer {
            Answer::Fits => None,
            Answer::Unfit(reason) => Some(reason),
            Answer::NotAsked => {
                let host = actor.observer();
                self.say_waiting(&*host);
                self.check.perform(actor, host.limit()).await?
            }
        };
        match obstacle {
            Some(reason) => Err(ServerError::fatal(format!(
                "expected that {}, but {reason}",
                self.check.goal()
            ))),
            None => Ok(RemoteDiff::unchanged(self.check.goal()).into()),
        }
    }
}
