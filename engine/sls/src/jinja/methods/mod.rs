//! Python's methods on text, lists and mappings.

mod dict;
mod list;
pub mod text;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State};

use super::call::{Call, Function, Outcome, find};
use super::value::{self, Dict, Value};

/// Methods of text that minijinja-contrib has just as Python does.
const BORROWED: [&str; 4] = ["upper", "lower", "capitalize", "isascii"];

fn table(receiver: &Value) -> &'static [(&'static str, Function)] {
    match receiver.kind() {
        ValueKind::String | ValueKind::Bytes => text::METHODS,
        ValueKind::Seq | ValueKind::Iterable => list::METHODS,
        _ if Dict::of(receiver).is_some() => dict::METHODS,
        _ => &[],
    }
}

pub fn is_name(name: &str) -> bool {
    BORROWED.contains(&name)
        || [text::METHODS, list::METHODS, dict::METHODS].iter().any(|it| find(it, name).is_some())
}

pub fn exists(receiver: &Value, name: &str) -> bool {
    find(table(receiver), name).is_some() || receiver.as_str().is_some() && BORROWED.contains(&name)
}

pub fn call(
    state: &mut State<'_, '_>,
    receiver: &Value,
    name: &str,
    arguments: &[Value],
) -> Outcome {
    super::clock::check(state)?;
    let receiver = value::own(receiver)?;
    if let Some(method) = find(table(&receiver), name) {
        return method(&Call::new(name, &[&[receiver], arguments].concat()))
            .and_then(value::usable);
    }
    if !exists(&receiver, name) {
        return Err(Error::from(ErrorKind::UnknownMethod));
    }
    minijinja_contrib::pycompat::unknown_method_callback(state, &receiver, name, arguments)
}
