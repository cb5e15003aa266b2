//! Renders and compiles Salt state trees.
//!
//! A [`Tree`] is shared by all hosts. For one host's [`Scope`], `render` takes each file through
//! its renderers (`jinja`, then `yaml`), and `compile` turns the documents into ordered chunks.

mod compile;
mod data_file;
mod decrypt;
mod extensions;
mod files;
mod functions;
mod jinja;
pub mod json;
pub mod limits;
mod merging;
mod pattern;
mod pillar;
mod plugins;
mod render;
mod scope;
mod site;
mod target;
pub mod text;
mod top;
mod tree;
mod unsupported;
pub mod yaml;

pub use compile::{Compiled, Index, Selection, Survey};
pub use data_file::{DataFile, Outline};
pub use decrypt::{Cipher, Decrypter};
pub use files::{Entry, SourceFile};
pub use functions::{declarations, substitute};
pub use jinja::ansible::{Expansion, InventoryKeys, NotExpanded, Unexpanded};
pub use jinja::value::unusable_variable;
pub use jinja::{Mentions, Metered, filter_names};
pub use pillar::{PillarOrigins, PillarSetting, PillarSource, PillarTrace, merge};
pub use plugins::{Plugin, PluginFolder, Plugins};
pub use scope::{Answer, Environment, Facts, Rendering, Scope};
pub use site::{ExternalPillar, Layout, Site};
pub use target::Target;
pub use tree::{Template, Tree};

/// Our locks guard caches and containers that are whole at every step, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
