//! YAML with Ansible's tags. A tagged value becomes the mapping that Ansible's JSON has for it.

use granit_parser::{Event, Options, Parser, Tag};

use super::{Builder, Fault, Kind, Node, offset_of, syntax_fault};
use crate::jinja::ansible::{UNSAFE, VAULT};

pub fn parse(text: &str) -> Result<Node, Fault> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    let mut builder = Builder::default();
    // The depths at which one of our mappings waits for its list or mapping to end.
    let mut wrappers = Vec::new();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_fault(text, &error))?;
        let offset = offset_of(text, &span.start);
        let scalar = |text: &str| Node { offset, kind: Kind::Scalar(text.into()) };
        match &event {
            Event::Scalar { value, anchor_id, tag, .. } if key_for(tag.as_deref()).is_some() => {
                let key = key_for(tag.as_deref()).unwrap_or_default();
                let kind = Kind::Map(vec![(scalar(key), scalar(value))]);
                builder.finish(Node { offset, kind }, *anchor_id)?;
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. }
                if key_for(tag.as_deref()) == Some(UNSAFE) =>
            {
                builder.start(true, *anchor_id, None, offset)?;
                builder.finish(scalar(UNSAFE), 0)?;
                builder.start(matches!(event, Event::MappingStart { .. }), 0, None, offset)?;
                wrappers.push(builder.open.len());
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. }
                if wrappers.last() == Some(&builder.open.len()) =>
            {
                wrappers.pop();
                builder.accept(event.clone(), offset)?;
                builder.accept(event, offset)?;
            }
            _ => builder.accept(event, offset)?,
        }
    }
    Ok(builder.document.unwrap_or_else(|| Node::from_value(saltmarsh_model::Value::Null)))
}

fn key_for(tag: Option<&Tag>) -> Option<&'static str> {
    match tag?.original().to_string().as_str() {
        "!unsafe" => Some(UNSAFE),
        "!vault" | "!vault-encrypted" => Some(VAULT),
        _ => None,
    }
}
