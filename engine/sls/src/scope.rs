//! What a tree is told about the host that it renders for.

use std::sync::Arc;

use saltmarsh_model::{Map, Value};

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
}

#[derive(Clone)]
pub struct Scope {
    pub facts: Facts,
    pub environment: Arc<dyn Environment>,
    /// What templates see as `opts['test']`.
    pub test: bool,
}
