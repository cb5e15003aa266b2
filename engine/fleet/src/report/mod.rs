//! A run's events, folded into what became of each host and state.

mod soundness;
mod timing;

use std::collections::HashMap;
use std::time::SystemTime;

use indexmap::IndexMap;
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
        let (mut blocked, mut traces) = (IndexMap::<Cause, Vec<StateRef>>::new(), Traces::new());
        for (host, report) in self.hosts.iter().enumerate() {
            if report.outline.role != Role::Target {
                continue;
            }
            if report.problem.is_some() {
                blocked.entry(Cause::Host(host)).or_default();
            }
            for (step, result) in report.results.iter().enumerate() {
                let state = StateRef { host, step };
                let (root, distance) = self.trace(state, &mut traces);
                let is_root = result.as_ref().is_some_and(|r| r.outcome.status.is_root_failure());
                if is_root || distance > 0 {
                    blocked.entry(root).or_default().extend((distance > 0).then_some(state));
                }
            }
        }
        let describe = |(root, blocked): (Cause, Vec<StateRef>)| {
            let (Cause::State(StateRef { host: home, .. }) | Cause::Host(home)) = root;
            let reach = |state: &&StateRef| (state.host != home, traces[*state].1);
            // Of several that reach as far, the first.
            let farthest = blocked.iter().rev().max_by_key(reach);
            let mut chain = Vec::from_iter(farthest.into_iter().flat_map(|it| self.links(*it)));
            chain.reverse();
            RootCause { root, blocked, chain }
        };
        let mut roots: Vec<RootCause> = blocked.into_iter().map(describe).collect();
        roots.sort_by_key(|cause| match cause.root {
            Cause::State(state) => (false, self.result(state).map(|result| result.finished)),
            Cause::Host(_) => (true, None),
        });
        roots
    }

    fn cause(&self, state: StateRef) -> Option<Cause> {
        self.result(state)?.cause
    }

    /// `state` and those behind it, as long as each was kept from running.
    fn links(&self, state: StateRef) -> impl Iterator<Item = StateRef> {
        let behind = |link: &StateRef| match self.cause(*link)? {
            Cause::State(earlier) => Some(earlier),
            Cause::Host(_) => None,
        };
        std::iter::successors(Some(state), behind).take_while(|link| self.cause(*link).is_some())
    }

    /// The root of what kept `state` from running, and how far away that is.
    fn trace(&self, state: StateRef, traces: &mut Traces) -> (Cause, usize) {
        let new = Vec::from_iter(self.links(state).take_while(|link| !traces.contains_key(link)));
        for link in new.into_iter().rev() {
            let Some(cause) = self.cause(link) else { continue };
            let known = if let Cause::State(earlier) = cause { traces.get(&earlier) } else { None };
            let (root, distance) = known.copied().unwrap_or((cause, 0));
            traces.insert(link, (root, distance + 1));
        }
        traces.get(&state).copied().unwrap_or((Cause::State(state), 0))
    }
}

/// What [`Report::trace`] has found so far, so that a long chain is walked only once.
type Traces = HashMap<StateRef, (Cause, usize)>;

impl HostReport {
    /// The states that have a result, without the listeners that heard nothing.
    pub fn states(&self) -> impl Iterator<Item = (&StateOutline, &StateResult)> {
        let states = self.outline.states.iter().zip(&self.results);
        let states = states.filter_map(|(state, result)| Some((state, result.as_ref()?)));
        states.filter(|(_, result)| result.outcome.status != Status::Dormant)
    }
}
