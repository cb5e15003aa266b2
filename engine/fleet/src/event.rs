//! The one stream of events behind all output.

use saltmarsh_model::program::Mode;
use saltmarsh_model::promise::Promise;
use saltmarsh_model::{Location, Outcome};
use saltmarsh_secrets::Secrets;
use serde::{Deserialize, Serialize};

use crate::HostProblem;
use crate::graph::{Role, StateRef};

/// Run records store these, so their serialized form is a format that must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always first. Later events name hosts and states by their places in it.
    Began {
        mode: Mode,
        hosts: Vec<HostOutline>,
        gates: Vec<GateOutline>,
    },
    Started(StateRef),
    /// The state cannot start until other hosts have got further.
    Waiting {
        state: StateRef,
        what: String,
        hosts: String,
    },
    Progress {
        state: StateRef,
        text: String,
    },
    Finished {
        state: StateRef,
        outcome: Outcome,
        cause: Option<Cause>,
        /// Its hashes could give a secret away, so it is never stored.
        #[serde(skip)]
        promise: Promise,
    },
    HostFailed {
        host: usize,
        problem: HostProblem,
    },
    Stopping(Stop),
}

impl Event {
    pub(crate) fn redact(&mut self, secrets: &Secrets) {
        let texts: Vec<&mut String> = match self {
            Self::Finished { outcome, .. } => return secrets.outcome(outcome),
            _ if secrets.is_empty() => return,
            Self::Began { hosts, gates, .. } => {
                let states = hosts.iter_mut().flat_map(|host| &mut host.states);
                let names = states.flat_map(|state| [&mut state.id, &mut state.name]);
                let labels =
                    gates.iter_mut().flat_map(|it| it.rollout.iter_mut().chain([&mut it.label]));
                names.chain(labels).collect()
            }
            Self::Waiting { what: text, .. } | Self::Progress { text, .. } => vec![text],
            Self::HostFailed { problem, .. } => vec![&mut problem.cause, &mut problem.remedy],
            Self::Started(_) | Self::Stopping(_) => return,
        };
        texts.into_iter().for_each(|text| secrets.string(text));
    }
}

/// Where some states wait for states of other hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateOutline {
    pub label: String,
    /// The rollout whose batches it separates, if it is not a requisite's.
    pub rollout: Option<String>,
    pub members: Vec<StateRef>,
    pub waiters: Vec<StateRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostOutline {
    pub id: String,
    pub role: Role,
    /// In run order.
    pub states: Vec<StateOutline>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateOutline {
    pub id: String,
    pub name: String,
    /// Such as `file.managed`; a listener's ends in `mod_watch`.
    pub function: String,
    pub sls: std::sync::Arc<str>,
    pub location: Location,
    /// The earlier states of the same host that it depends on.
    pub requisites: Vec<usize>,
}

impl StateOutline {
    /// The key of its result in Salt's JSON.
    pub fn key(&self) -> String {
        let (module, function) = self.function.split_once('.').unwrap_or_default();
        format!("{module}_|-{}_|-{}_|-{function}", self.id, self.name)
    }
}

/// What kept a state from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    State(StateRef),
    Host(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Running states finish; no more start.
    Drain,
    /// Running states are ended too.
    Cancel,
    /// As `Cancel`, because the run's deadline has passed.
    Deadline,
    /// As `Drain`, because a state could not keep to the plan.
    Drift,
}
