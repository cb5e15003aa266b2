//! Why a host takes no part, or no further part, in a run.

use std::fmt;

use indexmap::IndexMap;
use saltmarsh_model::Diagnostic;
use saltmarsh_model::shortage::Shortage;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostProblem {
    pub kind: ProblemKind,
    pub cause: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Unreachable,
    Locked,
    /// The link or the runner died during the run.
    Lost,
    /// It was reached, but could not start.
    Unready,
    /// The saved plan has been applied to it before.
    Replay,
}

/// Starts the cause of a lock-out. Released programs match on every kind, so it has none of its own.
const LOCKOUT: &str = "no new login was proven ";

impl HostProblem {
    pub(crate) fn lockout(cause: &str, remedy: String) -> Self {
        Self::new(ProblemKind::Lost, format!("{LOCKOUT}{cause}"), remedy)
    }

    /// The run changed the host, and then could not log in to it.
    #[doc(hidden)]
    pub fn is_lockout(&self) -> bool {
        self.kind == ProblemKind::Lost && self.cause.starts_with(LOCKOUT)
    }

    /// Its kind, as people are told it.
    #[doc(hidden)]
    pub fn label(&self) -> String {
        if self.is_lockout() { "lock-out".into() } else { self.kind.to_string() }
    }

    pub fn new(kind: ProblemKind, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), remedy: remedy.into() }
    }

    pub fn unreachable(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ProblemKind::Unreachable, cause, remedy)
    }

    /// `Some` if `error`, on the controller, is for want of file descriptors or processes.
    pub(crate) fn of_shortage(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        Shortage::of(error).map(Self::from)
    }
}

impl From<Shortage> for HostProblem {
    fn from(shortage: Shortage) -> Self {
        Self::unreachable(shortage.cause(), shortage.remedy())
    }
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unreachable => "unreachable",
            Self::Locked => "locked",
            Self::Lost => "lost",
            Self::Unready | Self::Replay => "not run",
        })
    }
}

impl fmt::Display for HostProblem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}; {}", self.label(), self.cause, self.remedy)
    }
}

/// Faults in the input, each once, with the hosts that met it.
#[derive(Clone, Debug, Default)]
pub struct Faults(pub IndexMap<Diagnostic, Vec<String>>);

impl Faults {
    pub fn add(&mut self, host: &str, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            let hosts = self.0.entry(diagnostic).or_default();
            if hosts.last().is_none_or(|last| last != host) {
                hosts.push(host.to_owned());
            }
        }
    }

    /// Adds a fault that belongs to no host in particular.
    pub fn add_general(&mut self, diagnostic: Diagnostic) {
        self.0.entry(diagnostic).or_default();
    }

    pub fn merge(&mut self, other: Self) {
        for (diagnostic, hosts) in other.0 {
            self.0.entry(diagnostic).or_default().extend(hosts);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or_else<T>(self, fine: T) -> Result<T, Self> {
        if self.is_empty() { Ok(fine) } else { Err(self) }
    }
}

impl From<Vec<Diagnostic>> for Faults {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        // These belong to no host, so a shortage in them is the controller's.
        let explained = diagnostics.into_iter().map(Shortage::explain_fault);
        Self(explained.map(|fault| (fault, Vec::new())).collect())
    }
}

impl From<Diagnostic> for Faults {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

/// "h1, h2, h3 and 497 more".
pub fn list_hosts<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hosts = hosts.into_iter();
    let shown = hosts.by_ref().take(5).collect::<Vec<_>>().join(", ");
    match hosts.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
