//! Reads what is written under one ID.

use saltmarsh_model::{Diagnostic, Location, Value};

use super::declaration::Call;
use super::{Problems, arguments};
use crate::render::Document;
use crate::yaml::{Kind, Node};

/// A call with a fault in its arguments is still returned, so that requisites can find it.
pub fn calls(
    id: &str,
    body: Node,
    document: &Document,
    problems: &mut Problems,
) -> Result<Vec<Call>, Diagnostic> {
    let mut entries = match body.kind {
        Kind::Map(entries) => entries,
        Kind::Scalar(Value::String(ref name)) if name.contains('.') => {
            return Ok(vec![new_call(name, document.locate(&body))?]);
        }
        _ => {
            let error = document.mismatch(&body, &format!("the state `{id}`"), "a mapping");
            return Err(
                error.help("put a function such as `file.managed:` on the next line, indented")
            );
        }
    };
    // Salt numbers the calls in this order.
    entries.sort_by_key(|(key, _)| key.as_str().is_some_and(|key| key.contains('.')));
    let mut calls = Vec::<Call>::with_capacity(entries.len());
    for (key, list) in entries {
        let name = document.text(&key, "a state function")?;
        if name.starts_with("__") {
            continue;
        }
        let mut call = new_call(name, document.locate(&key))?;
        if let Some(first) = calls.iter().find(|first| first.module == call.module) {
            let message = format!("`{id}` uses the module `{}` twice", call.module);
            let error = Diagnostic::error(message).at(call.location);
            let error = error.label(first.location.clone(), "first used here");
            problems.errors.push(error.help("give each its own ID, and the same `name`"));
            continue;
        }
        let read = read_list(&mut call, name, list, document, problems);
        problems.keep(read);
        calls.push(call);
    }
    Ok(calls)
}

fn new_call(name: &str, location: Location) -> Result<Call, Diagnostic> {
    let (module, function) = name.split_once('.').map_or((name, None), |(a, b)| (a, Some(b)));
    if module.is_empty() || function.is_some_and(|it| it.is_empty() || it.contains(['.', ' '])) {
        let message = format!("`{name}` is not a state function such as `file.managed`");
        return Err(Diagnostic::error(message).at(location));
    }
    let (module, function) = (module.to_owned(), function.map(str::to_owned));
    Ok(Call { module, function, location, arguments: Vec::new(), position: None })
}

fn read_list(
    call: &mut Call,
    name: &str,
    list: Node,
    document: &Document,
    problems: &mut Problems,
) -> Result<(), Diagnostic> {
    let items = match list.kind {
        Kind::List(items) => items,
        Kind::Scalar(Value::Null) => {
            let error = Diagnostic::error(format!("`{name}:` has a colon but no arguments"));
            return Err(error.at(call.location.clone()).help(format!("write `{name}: []`")));
        }
        _ => document.list(list, &format!("the arguments of `{name}`"))?,
    };
    call.arguments.reserve_exact(items.len());
    for item in items {
        match item.kind {
            Kind::Map(entries) => arguments::read(entries, &mut call.arguments, document, problems),
            Kind::Scalar(Value::String(ref function)) => {
                if call.function.is_some() || function.trim().contains(' ') {
                    let message =
                        format!("`{function}` is not an argument of the form `key: value`");
                    let help = "check for a missing colon, or a missing space after one";
                    problems.errors.push(document.error(message, &item).help(help));
                } else {
                    call.function = Some(function.clone());
                }
            }
            // A template may well leave a bare dash behind.
            Kind::Scalar(Value::Null) => {}
            _ => {
                let message = format!("{} is not an argument, and has no effect", item.describe());
                problems.warnings.push(document.place(Diagnostic::warning(message), &item));
            }
        }
    }
    Ok(())
}
