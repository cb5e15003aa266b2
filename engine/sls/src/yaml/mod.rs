//! YAML 1.1 as Salt reads and writes it.

mod emitter;
mod literal;
mod loader;
mod node;
mod quoting;
mod scalar;

use saltmarsh_model::{Diagnostic, Map, Value};

pub(crate) use emitter::Style;
pub(crate) use loader::ansible::parse as parse_ansible;
pub(crate) use loader::{Fault, parse};
pub(crate) use node::{Kind, Node};
pub(crate) use quoting::{double_quoted, single_quoted};
pub(crate) use scalar::resolve as resolve_plain;

use crate::files::Source;
use crate::merging::Merger;

pub fn load(text: &str, file: &str) -> Result<Value, Diagnostic> {
    loaded(parse(text), text, file)
}

fn loaded(parsed: Result<Node, Fault>, text: &str, file: &str) -> Result<Value, Diagnostic> {
    parsed.map(Node::into_value).map_err(|fault| {
        let source = Source::inline(file, text);
        fault.into_diagnostic(|offset| source.locate(offset))
    })
}

/// `text` with `data` merged in, as [`dump`] writes it, or `None` if it has the data already.
/// The other scalars keep their meaning for any reader.
pub fn merge(
    text: &str,
    file: &str,
    data: &Value,
    options: &Map,
) -> Result<Option<String>, String> {
    let style = Style { flow: Some(false), literals: true, ..Style::default() }.with(options)?;
    let read = |text| loaded(loader::parse_literals(text), text, file).map_err(|it| it.to_string());
    let new = dump(data, &Map::new())?;
    let merged = Merger(literal::meaning).merge(&read(text)?, &read(&new)?)?;
    Ok(merged.map(|value| style.write(&value)))
}

/// As `file.serialize` writes it, without the final newline. `options` are those of PyYAML's
/// `dump`: `default_flow_style`, `indent`, `width`, `sort_keys`, `allow_unicode`, `explicit_start`
/// and `explicit_end`.
pub fn dump(value: &Value, options: &Map) -> Result<String, String> {
    Ok(Style { flow: Some(false), ..Style::default() }.with(options)?.write(value))
}

/// For output, with the final newline. Text stays text for readers of YAML 1.1 and 1.2 alike.
pub fn display(value: &Value) -> String {
    let style = Style {
        flow: Some(false),
        width: usize::MAX,
        sort_keys: false,
        allow_unicode: true,
        for_display: true,
        ..Style::default()
    };
    style.write(value) + "\n"
}
