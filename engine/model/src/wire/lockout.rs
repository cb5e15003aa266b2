//! The messages by which a changed host learns that it still takes logins.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How a program's changes are guarded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    /// How long the host waits, each time that it asks for a proof.
    pub timeout: Duration,
    /// Without a proof, the host takes the run back.
    pub undoes: bool,
}

/// What the controller says over the run's own connection.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// A login that began after this request has succeeded.
    Proven(u64),
    /// The controller has tried for long enough.
    Unproven,
    /// The login is still waiting for its turn in the controller, so the time starts again.
    Extend,
    /// No more visits will come. The runner answers as at the end of its program.
    Conclude,
}

/// What the controller asks over the new connection.
#[derive(Debug, Serialize, Deserialize)]
pub struct Login {
    pub run: String,
    /// The request that was known before this login began, and that it so proves.
    pub request: Option<u64>,
    /// The admin will be told the answer, so the host need not tell a later run.
    pub is_reported: bool,
}

/// How a new login finds the runner of a guarded run.
#[derive(Debug, Serialize, Deserialize)]
pub enum Found {
    /// It is making the run's changes, or taking them back.
    Working,
    Awaits(u64),
    /// The changes stay: they are proven, or there were none, or the runner is dead.
    Kept,
    TookBack(TookBack),
}

/// A run that a host took back by itself. It is also stored there, so no field may go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TookBack {
    pub run: String,
    pub who: String,
    pub is_finished: bool,
    /// What it could not take back.
    pub left: Vec<String>,
}
