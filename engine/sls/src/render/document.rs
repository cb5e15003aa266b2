//! Ties loaded data back to the lines that produced it, and words complaints about its shape.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Excerpt, Location, Value};

use crate::files::Source;
use crate::jinja::Rendered;
use crate::yaml::{Fault, Kind, Node};

/// Lines shown on each side of a fault in rendered text.
const CONTEXT_LINES: u32 = 3;

pub struct Document {
    source: Arc<Source>,
    /// Absent if no template engine ran.
    rendered: Option<Rendered>,
    has_positions: bool,
}

impl Document {
    pub fn plain(source: Arc<Source>) -> Self {
        Self { source, rendered: None, has_positions: true }
    }

    pub fn rendered(source: Arc<Source>, rendered: Rendered) -> Self {
        Self { source, rendered: Some(rendered), has_positions: true }
    }

    pub fn without_positions(self) -> Self {
        Self { has_positions: false, ..self }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The current text, as input for a template engine.
    pub fn into_source(self) -> Arc<Source> {
        match self.rendered {
            Some(rendered) => Source::inline(&self.source.file, &rendered.text),
            None => self.source,
        }
    }

    pub fn content(&self) -> &str {
        self.rendered.as_ref().map_or(&self.source.text, |rendered| &rendered.text)
    }

    pub fn locate(&self, node: &Node) -> Location {
        self.locate_offset(node.offset)
    }

    fn locate_offset(&self, offset: usize) -> Location {
        match &self.rendered {
            _ if !self.has_positions => self.source.whole(),
            Some(rendered) => rendered.locate(offset).unwrap_or_else(|| self.source.whole()),
            None => self.source.locate(offset),
        }
    }

    /// A syntax error, with the rendered text if that is not what the author wrote.
    pub fn fault(&self, fault: Fault) -> Diagnostic {
        let text = self.content();
        let rendered = (text != &*self.source.text).then(|| excerpt(text, fault.offset));
        Diagnostic { rendered, ..fault.into_diagnostic(|offset| self.locate_offset(offset)) }
    }

    /// A syntax error in text that a template loads itself. The template supplies the place.
    pub fn fault_in_string(text: &str, fault: Fault) -> Diagnostic {
        Diagnostic {
            rendered: Some(excerpt(text, fault.offset)),
            ..Diagnostic::error(fault.message)
        }
    }

    pub fn error(&self, message: impl Into<String>, node: &Node) -> Diagnostic {
        self.place(Diagnostic::error(message), node)
    }

    pub fn place(&self, error: Diagnostic, node: &Node) -> Diagnostic {
        error.at(self.locate(node))
    }

    pub fn mismatch(&self, node: &Node, what: &str, expected: &str) -> Diagnostic {
        self.error(format!("{what} must be {expected}, but this is {}", node.describe()), node)
    }

    pub fn text<'n>(&self, node: &'n Node, what: &str) -> Result<&'n str, Diagnostic> {
        node.as_str().ok_or_else(|| match node.as_scalar() {
            None | Some(Value::Null) => self.mismatch(node, what, "text"),
            Some(_) => self.mismatch(node, what, "text").help("put it in quotes"),
        })
    }

    /// Like `text`, without a copy.
    pub fn take_text(&self, node: Node, what: &str) -> Result<String, Diagnostic> {
        match node.kind {
            Kind::Scalar(Value::String(text)) => Ok(text),
            _ => self.text(&node, what).map(str::to_owned),
        }
    }

    pub fn list(&self, node: Node, what: &str) -> Result<Vec<Node>, Diagnostic> {
        match node.kind {
            Kind::List(items) => Ok(items),
            _ => Err(self.mismatch(&node, what, "a list").help("start each item with `- `")),
        }
    }

    pub fn map(&self, node: Node, what: &str) -> Result<Vec<(Node, Node)>, Diagnostic> {
        match node.kind {
            Kind::Map(entries) => Ok(entries),
            _ => Err(self.mismatch(&node, what, "a mapping")),
        }
    }

    pub fn single_entry(&self, node: Node, what: &str) -> Result<(Node, Node), Diagnostic> {
        let offset = node.offset;
        let entries: Result<[_; 1], _> = self.map(node, what)?.try_into();
        entries.map(|[entry]| entry).map_err(|_| {
            Diagnostic::error(format!("{what} must have exactly one key"))
                .at(self.locate_offset(offset))
                .help("check the indentation of the lines below it")
        })
    }

    /// The entries of the whole document, which may be empty. `keys` says what they should be.
    pub fn top_level(&self, root: Node, keys: &str) -> Result<Vec<(Node, Node)>, Diagnostic> {
        match root.kind {
            Kind::Map(entries) => Ok(entries),
            _ if root.is_empty() => Ok(Vec::new()),
            _ => Err(self.mismatch(&root, "this file", &format!("a mapping of {keys}"))),
        }
    }
}

fn excerpt(text: &str, offset: usize) -> Box<Excerpt> {
    let Location { line, column, .. } = Source::inline("", text).locate(offset);
    let first_line = line.saturating_sub(CONTEXT_LINES).max(1);
    let shown = text.lines().take((line + CONTEXT_LINES) as usize).skip(first_line as usize - 1);
    Box::new(Excerpt { first_line, text: shown.collect::<Vec<_>>().join("\n"), line, column })
}
