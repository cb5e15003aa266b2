//! A run's events, folded into what became of each host and state.

mod soundness;
mod timing;

use std::time::SystemTime;

use saltmarsh_model::program::Mode;
use saltmarsh_model::promise::Promise;
use saltmarsh_model::{Outcome, Status};
use serde::{Deserialize, Serialize};

use crate::HostProblem;
use crate::event::{Cause, Event, GateOutline, HostOutline, StateOutline, Stop};
use crate::graph::{Role, StateRef};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub mode: Mode,
    pub hosts: Vec<HostReport>,
    pub gates: Vec<GateOutline>,
    pub began: SystemTime,
    pub stop: Option<Stop>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostReport {
    pub outline: HostOutline,
    pub problem: Option<HostProblem>,
    /// One for each state of the outline.
    pub results: Vec<Option<StateResult>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateResult {
    pub outcome: Outcome,
    pub cause: Option<Cause>,
    pub finished: SystemTime,
    #[serde(skip)]
    pub promise: Promise,
}

/// A failure on its own account, or a host's problem, with the states that it kept from running.
#[derive(Clone, Debug)]
pub struct RootCause {
    pub root: Cause,
    pub blocked: Vec<StateRef>,
    /// From the first state that it blocked to the farthest, preferring another host's.
    pub chain: Vec<StateRef>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            mode: Mode::DryRun,
            hosts: Vec::new(),
            gates: Vec::new(),
            began: SystemTime::UNIX_EPOCH,
            stop: None,
        }
    }
}

impl Report {
    pub fn absorb(&mut self, event: Event, now: SystemTime) {
        match event {
            Event::Began { mode, hosts, gates } => {
                let report = |outline: HostOutline| HostReport {
                    results: vec![None; outline.states.len()],
                    outline,
                    problem: None,
                };
                *self = Self {
                    mode,
                    hosts: hosts.into_iter().map(report).collect(),
                    gates,
                    began: now,
                    stop: None,
                };
            }
            Event::Finished { state, outcome, cause, promise } => {
                let result = StateResult { outcome, cause, finished: now, promise };
                self.hosts[state.host].results[state.step] = Some(result);
            }
            Event::HostFailed { host, problem } => self.hosts[host].problem = Some(problem),
            Event::Stopping(stop) => self.stop = Some(stop),
            Event::Started(_) | Event::Waiting { .. } | Event::Progress { .. } => {}
        }
    }

    pub fn outline(&self, state: StateRef) -> &StateOutline {
        &self.hosts[state.host].outline.states[state.step]
    }

    pub fn result(&self, state: StateRef) -> Option<&StateResult> {
        self.hosts[state.host].results[state.step].as_ref()
    }

    /// The hosts that the run was meant to change, reached or not.
    pub fn targets(&self) -> impl Iterator<Item = &HostReport> {
        self.hosts.iter().filter(|host| host.outline.role == Role::Target)
    }

    pub fn any(&self, test: impl Fn(Status) -> bool) -> bool {
        self.targets().flat_map(HostReport::states).any(|(_, result)| test(result.outcome.status))
    }

    /// Earliest first. A failure on an observed host counts only if it blocked something.
    pub fn root_causes(&self) -> Vec<RootCause> {
        let mut roots: indexmap::IndexMap<Cause, RootCause> = indexmap::IndexMap::new();
        let empty = |root| RootCause { root, blocked: Vec::new(), chain: Vec::new() };
        for (host, report) in self.hosts.iter().enumerate() {
            if report.outline.role != Role::Target {
                continue;
            }
            if report.problem.is_some() {
                roots.entry(Cause::Host(host)).or_insert_with(|| empty(Cause::Host(host)));
            }
            for (step, result) in report.results.iter().enumerate() {
                let state = StateRef { host, step };
                let (root, chain) = self.trace(state);
                let is_root = result.as_ref().is_some_and(|r| r.outcome.status.is_root_failure());
                if is_root || !chain.is_empty() {
                    roots.entry(root).or_insert_with(|| empty(root)).add(chain);
                }
            }
        }
        let mut roots: Vec<RootCause> = roots.into_values().collect();
        roots.sort_by_key(|cause| match cause.root {
            Cause::State(state) => (false, self.result(state).map(|result| result.finished)),
            Cause::Host(_) => (true, None),
        });
        roots
    }

    /// The root of what kept `state` from running, and the states from there to it.
    fn trace(&self, state: StateRef) -> (Cause, Vec<StateRef>) {
        let mut chain = Vec::new();
        let mut root = Cause::State(state);
        while let Cause::State(link) = root
            && let Some(cause) = self.result(link).and_then(|result| result.cause)
        {
            chain.push(link);
            root = cause;
        }
        chain.reverse();
        (root, chain)
    }
}

impl RootCause {
    fn add(&mut self, chain: Vec<StateRef>) {
        self.blocked.extend(chain.last());
        let home = match self.root {
            Cause::State(state) => state.host,
            Cause::Host(host) => host,
        };
        let reach =
            |chain: &[StateRef]| (chain.last().is_some_and(|last| last.host != home), chain.len());
        if reach(&chain) > reach(&self.chain) {
            self.chain = chain;
        }
    }
}

impl HostReport {
    /// The states that have a result, without the listeners that heard nothing.
    pub fn states(&self) -> impl Iterator<Item = (&StateOutline, &StateResult)> {
        let states = self.outline.states.iter().zip(&self.results);
        let states = states.filter_map(|(state, result)| Some((state, result.as_ref()?)));
        states.filter(|(_, result)| result.outcome.status != Status::Dormant)
    }
}
