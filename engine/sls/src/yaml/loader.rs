//! Builds a document from the parser's events: anchors, merge keys and duplicate keys.

pub mod ansible;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, ScanError, Tag};
use saltmarsh_model::{Diagnostic, Location, Value};

use super::{Kind, Node, literal, scalar};
use crate::limits;

/// Up to this many keys, comparing all pairs is quicker than hashing.
const FEW_KEYS: usize = 12;
const CORE_TAGS: &str = "tag:yaml.org,2002:";

#[derive(Debug)]
pub struct Fault {
    pub message: String,
    pub offset: usize,
    /// Where a repeated key was first written.
    first: Option<usize>,
    help: Option<&'static str>,
}

impl Fault {
    pub fn new(message: impl Into<String>, offset: usize) -> Self {
        Self { message: message.into(), offset, first: None, help: None }
    }

    pub fn into_diagnostic(self, locate: impl Fn(usize) -> Location) -> Diagnostic {
        let mut error = Diagnostic::error(self.message).at(locate(self.offset));
        match self.first.map(&locate) {
            Some(first) if first == locate(self.offset) => {
                error = error.note("this line is rendered more than once, with the same key");
            }
            Some(first) => error = error.label(first, "first written here"),
            None => {}
        }
        error.help = self.help.map(Into::into);
        error
    }
}

pub fn parse(text: &str) -> Result<Node, Fault> {
    build(text, Builder::default())
}

/// The scalars that readers disagree on become literals of [`crate::merging`].
pub fn parse_literals(text: &str) -> Result<Node, Fault> {
    build(text, Builder { literals: true, ..Builder::default() })
}

fn build(text: &str, mut builder: Builder) -> Result<Node, Fault> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_fault(text, &error))?;
        builder.accept(event, offset_of(text, &span.start))?;
    }
    Ok(builder.document.unwrap_or_else(|| Node::from_value(Value::Null)))
}

fn offset_of(text: &str, marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or_else(|| {
        text.char_indices().nth(marker.index()).map_or(text.len(), |(offset, _)| offset)
    })
}

fn syntax_fault(text: &str, error: &ScanError) -> Fault {
    let offset = offset_of(text, error.marker());
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    if line.chars().take_while(|it| it.is_whitespace()).any(|it| it == '\t') {
        let fault = Fault::new("invalid YAML: this line is indented with a tab", offset);
        return Fault { help: Some("indent with spaces"), ..fault };
    }
    let fault = Fault::new(format!("invalid YAML: {}", error.info()), offset);
    if line.matches(": ").count() > 1 && fault.message.contains("mapping values") {
        return Fault { help: Some("quote a value that has `: ` in it"), ..fault };
    }
    fault
}

struct Open {
    offset: usize,
    anchor: usize,
    children: Children,
}

enum Children {
    List(Vec<Node>),
    Map {
        entries: Vec<(Node, Node)>,
        /// The key whose value comes next.
        key: Option<Node>,
        /// Which entries have `<<` as their key.
        merges: Vec<usize>,
    },
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    values: usize,
    document: Option<Node>,
    literals: bool,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, offset: usize) -> Result<(), Fault> {
        match event {
            Event::DocumentStart { .. } if self.document.is_some() => {
                let fault = Fault::new("a second YAML document starts here", offset);
                Err(Fault { help: Some("a file holds one document: remove this `---`"), ..fault })
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                if plain
                    && value == "<<"
                    && let Some(Children::Map { entries, key: None, merges }) =
                        self.open.last_mut().map(|open| &mut open.children)
                {
                    merges.push(entries.len());
                }
                let name = || tag.as_deref()?.suffix_in_namespace(CORE_TAGS);
                let literal = self.literals.then(|| literal::of(&value, plain, name().as_deref()));
                let value = scalar_value(value, plain, tag.as_deref())
                    .map_err(|message| Fault::new(message, offset))?;
                let value = literal.flatten().unwrap_or(value);
                self.finish(Node { offset, kind: Kind::Scalar(value) }, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                self.start(false, anchor_id, tag.as_deref(), offset)
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                self.start(true, anchor_id, tag.as_deref(), offset)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let kind = match open.children {
                    Children::List(items) => Kind::List(items),
                    Children::Map { entries, merges, .. } => {
                        let entries =
                            if merges.is_empty() { entries } else { merge(entries, &merges)? };
                        check_keys(&entries)?;
                        Kind::Map(entries)
                    }
                };
                self.finish(Node { offset: open.offset, kind }, open.anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(node) = self.anchors.get(&anchor_id) else {
                    return Err(Fault::new("this alias is inside the value it refers to", offset));
                };
                let (bytes, depth) = node.measure();
                let kind = node.kind.clone();
                self.check_depth(depth, offset)?;
                self.charge_copy(bytes, offset)?;
                self.finish(Node { offset, kind }, 0)
            }
            _ => Ok(()),
        }
    }

    fn start(
        &mut self,
        is_map: bool,
        anchor: usize,
        tag: Option<&Tag>,
        offset: usize,
    ) -> Result<(), Fault> {
        if let Some(tag) = tag.filter(|tag| !matches!(tag.core_suffix(), Some("map" | "seq"))) {
            return Err(Fault::new(unsupported(tag), offset));
        }
        self.check_depth(1, offset)?;
        // Most mappings in a state file are one argument or one requisite.
        let children = match is_map {
            true => Children::Map { entries: Vec::with_capacity(1), key: None, merges: Vec::new() },
            false => Children::List(Vec::with_capacity(2)),
        };
        self.open.push(Open { offset, anchor, children });
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        self.values += 1;
        if self.values > limits::YAML_VALUES {
            let limit = limits::YAML_VALUES;
            let message = format!("this document has more than the limit of {limit} values");
            return Err(Fault::new(message, node.offset));
        }
        if anchor != 0 {
            self.charge_copy(node.measure().0, node.offset)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut().map(|open| &mut open.children) {
            Some(Children::List(items)) => items.push(node),
            Some(Children::Map { entries, key, .. }) => match key.take() {
                Some(key) => entries.push((key, node)),
                None => *key = Some(node),
            },
            None => self.document = Some(node),
        }
        Ok(())
    }

    fn check_depth(&self, more: usize, offset: usize) -> Result<(), Fault> {
        if self.open.len() + more <= limits::NESTING {
            return Ok(());
        }
        let limit = limits::NESTING;
        Err(Fault::new(format!("this is nested deeper than the limit of {limit} levels"), offset))
    }

    fn charge_copy(&mut self, bytes: usize, offset: usize) -> Result<(), Fault> {
        self.copied_bytes += bytes;
        if self.copied_bytes <= limits::ALIAS_BYTES {
            return Ok(());
        }
        let limit = limits::mebibytes(limits::ALIAS_BYTES);
        Err(Fault::new(format!("YAML aliases expand to more than the limit of {limit}"), offset))
    }
}

fn scalar_value(text: Cow<'_, str>, plain: bool, tag: Option<&Tag>) -> Result<Value, String> {
    if let Some(tag) = tag {
        let name = tag.suffix_in_namespace(CORE_TAGS).ok_or_else(|| unsupported(tag))?;
        return scalar::resolve_tagged(&name, &text);
    }
    let resolved = if plain { scalar::resolve(&text) } else { None };
    Ok(resolved.unwrap_or_else(|| Value::String(text.into_owned())))
}

fn unsupported(tag: &Tag) -> String {
    format!("the tag `{}` is not supported; quote text that starts with `!`", tag.original())
}

/// Merged entries come first, and lose to the mapping's own.
fn merge(written: Vec<(Node, Node)>, merges: &[usize]) -> Result<Vec<(Node, Node)>, Fault> {
    let (mut own, mut merged) = (Vec::new(), Vec::new());
    for (index, (key, value)) in written.into_iter().enumerate() {
        if merges.binary_search(&index).is_err() {
            own.push((key, value));
            continue;
        }
        let sources = if let Kind::List(sources) = value.kind { sources } else { vec![value] };
        for source in sources.into_iter().rev() {
            let Kind::Map(entries) = source.kind else {
                return Err(Fault::new("`<<` takes a mapping or a list of them", source.offset));
            };
            merged.extend(entries);
        }
    }
    let taken: HashSet<_> = own.iter().map(|(key, _)| key.as_scalar()).collect();
    merged.retain(|(key, _)| !taken.contains(&key.as_scalar()));
    merged.append(&mut own);
    Ok(merged)
}

fn check_keys(entries: &[(Node, Node)]) -> Result<(), Fault> {
    let mut seen =
        HashMap::with_capacity(if entries.len() <= FEW_KEYS { 0 } else { entries.len() });
    for (index, (key, _)) in entries.iter().enumerate() {
        let Some(value) = key.as_scalar() else {
            let fault = Fault::new(format!("{} cannot be a key", key.describe()), key.offset);
            return Err(Fault { help: Some("quote text that starts with `{` or `[`"), ..fault });
        };
        let first = if entries.len() <= FEW_KEYS {
            let mut earlier = entries.iter().take(index).map(|(other, _)| other);
            earlier.find(|other| other.as_scalar() == Some(value)).map(|other| other.offset)
        } else {
            seen.insert(value, key.offset)
        };
        if first.is_some() {
            let fault = Fault::new(format!("the key `{value}` is repeated"), key.offset);
            return Err(Fault { first, ..fault });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_has_a_limited_number_of_values() {
        let nearly_full = || Builder { values: limits::YAML_VALUES - 3, ..Builder::default() };
        assert!(build("[1, 2]", nearly_full()).is_ok());
        let fault = build("[1, 2, 3]", nearly_full()).unwrap_err();
        assert!(fault.message.contains("limit of 5000000 values"), "{fault:?}");
    }
}
