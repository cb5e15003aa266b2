//! One host's part of a run, as its runner receives it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::options::{Guard, Retry};
use crate::promise::Promise;
use crate::{Blob, Map, RequisiteKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    DryRun,
    Apply,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub mode: Mode,
    /// Who is asking, if the host is to be locked.
    pub holder: Option<String>,
    /// Keep the lock after the last step, until the controller releases it.
    pub keep_lock: bool,
    /// The id of the saved plan that this checks or applies. A host takes each only once.
    pub plan: Option<String>,
    /// In the order in which they run.
    pub steps: Vec<Step>,
    /// After a reboot, how the steps before it stand.
    pub finished: Vec<(usize, crate::Standing)>,
    /// Contents that the steps may ask for, in that order.
    pub expected: Vec<Expected>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    pub blob: Blob,
    /// It is not needed if this file already holds it.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    /// What the journal calls it. Unlike Salt's key, it survives an edit to a command.
    pub identity: String,
    pub flow: Flow,
    pub task: Task,
    /// The states that must react if this one changes.
    pub watchers: Vec<Watcher>,
    /// Another host's journal says that this state has yet to react to the one named here.
    pub owed: Option<String>,
    /// Another host waits for it, so its outcome is sent at once.
    pub awaited: bool,
    /// When a plan is applied: all that the step may do.
    pub promise: Option<Promise>,
}

/// When a step runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flow {
    pub conditions: Vec<Condition>,
    pub parallel: bool,
    pub failhard: bool,
    pub listener: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    Requisite(RequisiteKind, Source),
    /// The gate that lets this host's batch into a rollout.
    Turn(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// A step of the same program.
    Step(usize),
    /// States of other hosts, whose joint standing the controller sends.
    Gate(usize),
}

impl Condition {
    pub fn source(self) -> Source {
        match self {
            Self::Requisite(_, source) => source,
            Self::Turn(gate) => Source::Gate(gate),
        }
    }
}

/// What a step does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub function: String,
    pub arguments: Map,
    pub supply: Supply,
    pub timeout: Duration,
    pub retry: Option<Retry>,
    pub guards: Option<Box<Guards>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Supply {
    /// The controller's contribution, such as a rendered template.
    Ready(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The contribution depends on the host, so it is asked for when the step's turn comes.
    Late,
    /// The function runs in the controller.
    Delegated { reacts: bool },
    /// The state cannot run, for this reason.
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guards {
    pub onlyif: Vec<Guard>,
    pub unless: Vec<Guard>,
    pub creates: Vec<String>,
    pub check_cmd: Vec<String>,
    /// The state's `cwd`, `env`, `runas` and `shell`.
    pub context: Map,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Watcher {
    /// `None` for the same host.
    pub host: Option<String>,
    pub identity: String,
    /// By `onchanges`, which a failed state does not set off, rather than `watch` or `listen`.
    pub onchanges: bool,
}

/// A reaction that a change has made due, and that has not happened yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debt {
    pub watcher: Watcher,
    /// The ID of the state that changed.
    pub cause: String,
}

impl Watcher {
    /// Whether the watcher, having ended with `status`, owes nothing more. A failed restart is
    /// still due; an `onchanges` command gets one try, as in Salt.
    pub fn is_settled_by(&self, status: crate::Status) -> bool {
        use crate::Status::{Failed, TimedOut};
        !status.is_failure() || self.onchanges && matches!(status, Failed | TimedOut)
    }
}
