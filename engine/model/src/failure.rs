use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Map;

/// Why a state could not be observed or applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// What had changed by then.
    pub changes: Map,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Other,
    /// Something needed is not there. In a dry run, an earlier command or package may yet bring it.
    Missing,
    /// The deadline passed or the run was cancelled.
    Stopped,
    /// It would make a change that the plan did not announce.
    Drifted,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Other, message: message.into(), changes: Map::new() }
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Missing, ..Self::new(message) }
    }

    pub fn stopped(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Stopped, ..Self::new(message) }
    }

    /// `doing` reads like "cannot read /etc/motd".
    pub fn io(doing: impl fmt::Display, error: &std::io::Error) -> Self {
        let message = format!("{doing}: {error}");
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::missing(message),
            _ => Self::new(message),
        }
    }

    #[must_use]
    pub fn with_changes(self, changes: Map) -> Self {
        Self { changes, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
