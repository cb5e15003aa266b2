//! What is known of an execution function: one that a template calls as `salt['module.name']`, or
//! that `module.run` calls.
//!
//! Each function is declared beside its code. The fleet crate gathers all into one registry.

use crate::{Map, Value};

/// Makes an answer of the right type from a call's positional and keyword arguments.
pub type StandIn = fn(&[Value], &Map) -> Value;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    pub name: &'static str,
    /// Such as `key, default?`. `?` marks an optional argument, `*name` takes any number, and
    /// those after a `*` are given by name.
    pub arguments: String,
    pub doc: &'static str,
    pub kind: Kind,
}

/// Where a function runs, and what it can do there.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// It runs on the controller, in `check` too.
    Controller,
    /// The controller gathers its answer from other hosts.
    Fleet,
    /// It looks at the host. `check` gets the stand-in instead.
    ReadsHost(StandIn),
    /// It runs the caller's command on the host. `check` gets the stand-in instead.
    RunsCommand(StandIn),
    /// It changes the host, so only `module.run` can call it.
    ChangesHost,
}

impl Declaration {
    pub fn new(
        name: &'static str,
        arguments: impl Into<String>,
        doc: &'static str,
        kind: Kind,
    ) -> Self {
        Self { name, arguments: arguments.into(), doc, kind }
    }

    pub fn stand_in(&self) -> Option<StandIn> {
        match self.kind {
            Kind::ReadsHost(stand_in) | Kind::RunsCommand(stand_in) => Some(stand_in),
            Kind::Controller | Kind::Fleet | Kind::ChangesHost => None,
        }
    }
}
