use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments};
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::Check;
use crate::{Diff, Report, State};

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
    async fn ask(&self, host: &dyn Vantage) -> Result<Answer> {
        host.report_waiting(format!("waiting until {}", self.check.goal()));
        Ok(self.check.obstacle(host, host.limit()).await?.map_or(Answer::Fits, Answer::Unfit))
    }
}

impl State for Query {
    const NAME: &'static str = "http.query";
    type Observed = Answer;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.check.request().map(drop)
    }

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Answer> {
        if self.check.only_looks() { self.ask(&*host).await } else { Ok(Answer::NotAsked) }
    }

    // A dry run cannot tell whether the states before this one will mend a bad answer.
    fn diff(&self, answer: &Answer, _: bool) -> Result<Diff> {
        Ok(match answer {
            Answer::Fits => Diff::unchanged(self.check.goal()),
            Answer::Unfit(reason) => {
                Diff::undecided(format!("fails unless {}; now {reason}", self.check.goal()))
            }
            Answer::NotAsked => {
                Diff::undecided(format!("send {} to {}", self.check.method, self.check.name))
            }
        })
    }

    async fn apply(&self, answer: Answer, _: Diff, host: Arc<dyn Hands>) -> Result<Report> {
        let answer = if let Answer::NotAsked = answer { self.ask(&*host).await? } else { answer };
        match answer {
            Answer::Unfit(reason) => {
                Err(Failure::new(format!("expected that {}, but {reason}", self.check.goal())))
            }
            _ => Ok(Diff::unchanged(self.check.goal()).into()),
        }
    }
}
