//! The environment in which a state looks for its files.

use std::borrow::Cow;

use saltmarsh_model::url::split_environment;
use saltmarsh_model::{Chunk, Map, Value};
use saltmarsh_sls::Tree;

pub const KEY: &str = "__env__";

/// Takes it out of a state's arguments, and gives what its chunk keeps of them.
pub fn split_off(arguments: &mut Map, tree: &Tree) -> Map {
    let own = arguments.take(KEY);
    let named = arguments.take("saltenv").filter(Value::is_truthy).or(own);
    let unusual = named.map(|it| it.to_string()).filter(|it| it != tree.environment());
    unusual.map(|name| Map::new().with(KEY, name)).unwrap_or_default()
}

/// For a chunk that is prepared.
pub fn of<'a>(chunk: &'a Chunk, tree: &'a Tree) -> &'a str {
    chunk.arguments.field(KEY).and_then(Value::as_str).unwrap_or(tree.environment())
}

/// Makes a `salt://` URL that names no environment name the state's.
pub fn qualify<'a>(url: &'a str, chunk: &Chunk) -> Cow<'a, str> {
    let is_open = url.starts_with("salt://") && split_environment(url).1.is_none();
    match chunk.arguments.field(KEY).filter(|_| is_open) {
        Some(name) => format!("{url}?saltenv={name}").into(),
        None => url.into(),
    }
}
