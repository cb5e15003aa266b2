//! The one stream of events behind all output.

use saltmarsh_model::program::Mode;
use saltmarsh_model::{Location, Outcome};
use serde::{Deserialize, Serialize};

use crate::HostProblem;
use crate::graph::{Role, StateRef};

#[derive(Clone, Debug)]
pub enum Event {
    /// Always first. Later events name hosts and states by their places in it.
    Began {
        mode: Mode,
        hosts: Vec<HostOutline>,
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
    },
    HostFailed {
        host: usize,
        problem: HostProblem,
    },
    Stopping(Stop),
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
}
