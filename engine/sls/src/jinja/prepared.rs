//! A template made ready for minijinja, with the way back to what its author wrote.

use std::ops::Range;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use saltmarsh_model::{Diagnostic, Label, Location, Value};

use super::rewrite::Rewritten;
use crate::files::Source;
use crate::json;

const HEADER: &str = "#jinja2:";

/// The settings that a `#jinja2: {...}` first line may change. They hold for imports too.
#[derive(Clone, Copy, Default)]
pub struct Whitespace {
    trim_blocks: bool,
    lstrip_blocks: bool,
    keep_trailing_newline: bool,
}

impl Whitespace {
    pub const VARIANTS: usize = 8;

    pub fn index(self) -> usize {
        usize::from(self.trim_blocks)
            + 2 * usize::from(self.lstrip_blocks)
            + 4 * usize::from(self.keep_trailing_newline)
    }

    pub fn syntax(self) -> SyntaxConfig {
        // Only custom delimiters can make this fail.
        SyntaxConfig::builder()
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .build()
            .unwrap_or_default()
    }
}

pub struct Prepared {
    source: Arc<Source>,
    rewritten: Rewritten,
    pub whitespace: Whitespace,
}

impl Prepared {
    pub fn new(source: Arc<Source>) -> Result<Self, Diagnostic> {
        let (whitespace, header) = read_header(&source)?;
        let rewritten = Rewritten::new(&source.text, header)
            .map_err(|(message, offset)| Diagnostic::error(message).at(source.locate(offset)))?;
        Ok(Self { source, rewritten, whitespace })
    }

    pub fn text(&self) -> &str {
        &self.rewritten.text
    }

    /// `offset` counts in the rewritten text.
    pub fn locate(&self, offset: usize) -> Location {
        self.source.locate(self.rewritten.original_offset(offset))
    }

    pub fn label(&self, range: Range<usize>, text: &str) -> Label {
        let [start, end] = [range.start, range.end].map(|it| self.rewritten.original_offset(it));
        let marked = self.source.text.get(start..end).filter(|marked| !marked.contains('\n'));
        let length = marked.map_or(0, |marked| marked.chars().count() as u32);
        Label { location: self.source.locate(start), length, text: text.to_owned() }
    }
}

/// The settings, and the line that gave them. Like Salt, this takes bad JSON for a mere comment.
fn read_header(source: &Source) -> Result<(Whitespace, Option<Range<usize>>), Diagnostic> {
    let mut lines = source.text.split_inclusive('\n').peekable();
    let start =
        lines.next_if(|it| it.starts_with("#!") && !it.starts_with("#!/")).map_or(0, str::len);
    let line = lines.next().unwrap_or_default();
    let mut whitespace = Whitespace::default();
    let Some(Ok(Value::Map(settings))) = line.strip_prefix(HEADER).map(json::load) else {
        return Ok((whitespace, None));
    };
    for (name, value) in &settings {
        let setting = match name.to_string().to_lowercase().as_str() {
            "trim_blocks" => &mut whitespace.trim_blocks,
            "lstrip_blocks" => &mut whitespace.lstrip_blocks,
            "keep_trailing_newline" => &mut whitespace.keep_trailing_newline,
            _ => {
                return Err(Diagnostic::error(format!(
                    "the Jinja setting `{name}` is not supported"
                ))
                .at(source.locate(start))
                .note("the settings are trim_blocks, lstrip_blocks and keep_trailing_newline"));
            }
        };
        *setting = value.is_truthy();
    }
    Ok((whitespace, Some(start..start + line.len())))
}
