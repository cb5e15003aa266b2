//! Reads a call's arguments.

use saltmarsh_model::Diagnostic;

use super::Problems;
use super::declaration::{Argument, Content, Name};
use super::requisite::{self, Keyword};
use crate::render::Document;
use crate::yaml::{Kind, Node};

/// Reads one item of an argument list, which usually has one entry.
pub fn read(
    entries: Vec<(Node, Node)>,
    into: &mut Vec<Argument>,
    document: &Document,
    problems: &mut Problems,
) {
    if let [(first, _), (second, _), ..] = entries.as_slice()
        && let Some(key) = first.as_str()
        && let Some(Keyword::Forward(_)) = Keyword::parse(key)
    {
        let error = document.error(format!("this key is beside `{key}`, in the same item"), second);
        return problems.errors.push(error.help("indent it further, or start it with `- `"));
    }
    for (key, value) in entries {
        let argument = argument(key, value, document, problems);
        into.extend(problems.keep(argument));
    }
}

fn argument(
    key: Node,
    value: Node,
    document: &Document,
    problems: &mut Problems,
) -> Result<Argument, Diagnostic> {
    let location = document.locate(&key);
    let key = match key.kind {
        Kind::Scalar(saltmarsh_model::Value::String(key)) => key,
        _ => key.into_value().to_string(),
    };
    let content = match Keyword::parse(&key) {
        Some(keyword) => {
            let items = requisite::parse_items(&key, keyword, value, document, problems)?;
            Content::Requisites(keyword, items)
        }
        None if key == "names" => {
            let entries = document.list(value, "`names`")?.into_iter();
            let names = entries.map(|entry| name(entry, document, problems));
            Content::Names(names.collect::<Result<_, _>>()?)
        }
        None => Content::Plain(value.into_value()),
    };
    Ok(Argument { key, location, content })
}

fn name(entry: Node, document: &Document, problems: &mut Problems) -> Result<Name, Diagnostic> {
    const WHAT: &str = "an entry of `names`";
    let location = document.locate(&entry);
    let mut overrides = Vec::new();
    let name = match entry.kind {
        Kind::Scalar(name) => name,
        Kind::List(_) => return Err(document.mismatch(&entry, WHAT, "text")),
        Kind::Map(_) => {
            let (name, list) = document.single_entry(entry, WHAT)?;
            for item in document.list(list, "the arguments for one of `names`")? {
                read(document.map(item, "an argument")?, &mut overrides, document, problems);
            }
            name.into_value()
        }
    };
    Ok(Name { name, location, overrides })
}
