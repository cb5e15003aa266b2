//! What a tree is told about the host that it renders for.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Map, Value};

use crate::PillarTrace;

/// What targets match against.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub id: String,
    pub groups: Vec<String>,
    pub grains: Arc<Map>,
    pub pillar: Arc<Map>,
}

/// The `salt[...]` functions that a tree cannot answer itself: those that run on the host,
/// `mine.get` and custom modules. Calls may block.
pub trait Environment: Send + Sync {
    fn knows(&self, function: &str) -> bool;
    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, String>;

    /// How many of its answers so far were made up, for want of a host.
    fn stand_ins(&self) -> usize {
        0
    }

    /// Whether its `function` takes the place of the one that a tree answers itself.
    fn overrides(&self, _function: &str) -> bool {
        false
    }

    /// As `call`, for a caller that wants to see what the function does to its arguments.
    fn answer(
        &self,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Answer, String> {
        self.call(function, arguments, keywords).map(Answer::from)
    }

    /// Runs `py`, or one of the tree's own renderers. `None` if it has no such renderer.
    fn render(&self, _rendering: Rendering<'_>) -> Option<Result<Value, Diagnostic>> {
        None
    }

    /// Set while [`crate::PillarOrigins`] compiles a pillar.
    #[doc(hidden)]
    fn pillar_trace(&self) -> Option<&PillarTrace> {
        None
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    pub value: Value,
    /// The arguments and keywords as the function left them, if it changed any.
    pub changed: Option<(Vec<Value>, Map)>,
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self { value, changed: None }
    }
}

/// One step of a file's pipeline of renderers.
#[non_exhaustive]
pub struct Rendering<'a> {
    pub renderer: &'a str,
    /// What follows its name on the file's first line.
    pub options: &'a str,
    /// As locations name it.
    pub file: &'a str,
    /// Text, or the data that an earlier renderer made.
    pub input: Value,
    pub variables: Map,
}

#[derive(Clone)]
pub struct Scope {
    pub facts: Facts,
    pub environment: Arc<dyn Environment>,
    /// What templates see as `opts['test']`.
    pub test: bool,
}
