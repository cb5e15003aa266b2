//! Answers the functions that a template cannot work out from the tree alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use saltmarsh_host_modules::functions;
use saltmarsh_model::duration::{self, describe};
use saltmarsh_model::wire::{Answer, Question};
use saltmarsh_model::{Failure, FailureKind, Map, Value};
use saltmarsh_sls::Environment;
use tokio::runtime::Handle;

use super::{Fleet, mine, offline};
use crate::HostProblem;

/// The deadline of a call that names no `timeout`.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// No host's pillar can be waited for.
    Pillar,
    States,
    /// A file template, ahead of its turn. The host would not yet answer as it will then.
    Early,
}

pub struct HostEnvironment {
    fleet: Arc<Fleet>,
    host: usize,
    phase: Phase,
    runtime: Handle,
    wanted_host: AtomicBool,
    problem: OnceLock<HostProblem>,
}

impl HostEnvironment {
    pub fn new(fleet: &Arc<Fleet>, host: usize, phase: Phase) -> Arc<Self> {
        Arc::new(Self {
            fleet: Arc::clone(fleet),
            host,
            phase,
            runtime: Handle::current(),
            wanted_host: AtomicBool::new(false),
            problem: OnceLock::new(),
        })
    }

    /// Whether a call was refused for being early since this was last asked.
    pub fn take_wanted_host(&self) -> bool {
        self.wanted_host.swap(false, Ordering::Relaxed)
    }

    /// Refuses something that must wait for the state's turn.
    pub fn postpone(&self) -> Failure {
        self.wanted_host.store(true, Ordering::Relaxed);
        Failure::new("the host cannot be asked now")
    }

    /// Set if a call failed because a host could not be reached.
    pub fn problem(&self) -> Option<HostProblem> {
        self.problem.get().cloned()
    }

    /// Blocks, so it is for rendering threads only.
    pub fn ask(&self, question: Question, timeout: Duration) -> Result<Value, Failure> {
        let link = self.fleet.link(self.host).filter(|_| self.phase != Phase::Early);
        let link = link.ok_or_else(|| self.postpone())?;
        match self.runtime.block_on(link.ask(question, timeout)) {
            Ok(Answer::Value(value)) => Ok(value),
            Ok(_) => Err(Failure::new("the host's answer does not fit the question")),
            Err(failure) if failure.kind == FailureKind::Stopped => {
                Err(Failure::new(format!("timed out after {}: {failure}", describe(timeout))))
            }
            Err(failure) => {
                link.problem().map(|problem| self.problem.set(problem));
                Err(failure)
            }
        }
    }
}

impl Environment for HostEnvironment {
    fn knows(&self, function: &str) -> bool {
        function == mine::FUNCTION || functions::exists(function)
    }

    fn call(
        &self,
        function: &str,
        arguments: Vec<Value>,
        mut keywords: Map,
    ) -> Result<Value, String> {
        if function == mine::FUNCTION {
            return mine::get(&self.fleet, self.phase, arguments, keywords).map_err(|missing| {
                missing.problem.map(|problem| self.problem.set(problem));
                missing.message
            });
        }
        if self.fleet.settings.transport.is_none() {
            return Ok(offline::stand_in(function));
        }
        let timeout = match keywords.take("timeout").filter(|timeout| !timeout.is_null()) {
            Some(timeout) => duration::parse(&timeout.to_string())?,
            None => CALL_TIMEOUT,
        };
        let question = Question::Call { function: function.to_owned(), arguments, keywords };
        self.ask(question, timeout).map_err(|failure| failure.message)
    }
}
