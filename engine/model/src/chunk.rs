//! A compiled state: what Salt calls a low chunk, with its requisites resolved.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Location, Map};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    pub id: String,
    pub sls: Arc<str>,
    /// The files whose includes led to `sls`, nearest first. An `sls:` requisite matches them too.
    pub included_from: Arc<[Arc<str>]>,
    /// `file` in `file.managed`.
    pub module: String,
    /// `managed` in `file.managed`.
    pub function: String,
    /// The `name` argument as text.
    pub name: String,
    /// The function's arguments with `name`, and the options that any state takes (`onlyif`,
    /// `retry`, `timeout`...). Requisites, `order` and `names` have been compiled away.
    pub arguments: Map,
    /// Those on this host, with the `_in` forms turned round.
    pub requisites: Vec<Requisite>,
    pub remote_requisites: Vec<RemoteRequisite>,
    /// Made by `listen`: only the function's reaction runs, after all other states, and only if
    /// a `Listen` requisite changed. Its `id` starts with `listener_`.
    pub listener: bool,
    pub location: Location,
    /// Where each argument was written.
    pub argument_locations: Vec<(String, Location)>,
}

impl Chunk {
    /// The key of this state's result in Salt's JSON.
    pub fn key(&self) -> String {
        let function = if self.listener { "mod_watch" } else { &self.function };
        format!("{}_|-{}_|-{}_|-{function}", self.module, self.id, self.name)
    }

    pub fn full_function(&self) -> String {
        format!("{}.{}", self.module, self.function)
    }

    /// Where `argument` was written, or else the state itself.
    pub fn location_of(&self, argument: &str) -> &Location {
        let found = self.argument_locations.iter().find(|(name, _)| name == argument);
        found.map_or(&self.location, |(_, location)| location)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RequisiteKind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    OnChanges,
    OnChangesAny,
    OnFail,
    OnFailAny,
    OnFailAll,
    /// The only kind whose target runs later: this state runs if the target is going to change.
    Prereq,
    /// The target names this state in its `prereq`.
    Prerequired,
    Listen,
}

impl RequisiteKind {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::OnChanges => "onchanges",
            Self::OnChangesAny => "onchanges_any",
            Self::OnFail => "onfail",
            Self::OnFailAny => "onfail_any",
            Self::OnFailAll => "onfail_all",
            Self::Prereq => "prereq",
            Self::Prerequired => "prerequired",
            Self::Listen => "listen",
        }
    }
}

/// An edge to one state of the same host.
#[derive(Clone, Debug, PartialEq)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// An index into the host's chunks.
    pub target: usize,
    pub location: Location,
}

/// A requisite with `hosts`. Only the fleet graph can resolve it.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteRequisite {
    pub kind: RequisiteKind,
    /// Written in the `_in` form: the states it names depend on this one.
    pub inverted: bool,
    pub reference: Reference,
    /// A target expression.
    pub hosts: String,
    pub need: Option<Need>,
    pub location: Location,
}

/// How a requisite names states: `file: /etc/motd`, `sls: base`, or a bare ID (module `id`).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub module: String,
    pub pattern: String,
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.module, self.pattern)
    }
}

/// On how many of the named hosts a requisite must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    All,
    Any,
    Majority,
    Count(usize),
}

impl Need {
    pub fn out_of(self, hosts: usize) -> usize {
        match self {
            Self::All => hosts,
            Self::Any => 1,
            Self::Majority => hosts / 2 + 1,
            Self::Count(count) => count,
        }
    }
}
