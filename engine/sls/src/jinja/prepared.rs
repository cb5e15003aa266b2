//! A template made ready for minijinja, with the way back to what its author wrote.

use std::ops::Range;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Label, Location};

use super::rewrite::Rewritten;
use super::settings::{Header, Whitespace};
use crate::files::Source;

pub struct Prepared {
    source: Arc<Source>,
    rewritten: Rewritten,
    pub whitespace: Whitespace,
}

impl Prepared {
    pub fn new(source: Arc<Source>) -> Result<Self, Diagnostic> {
        let header = Header::of(&source)?;
        let rewritten = Rewritten::new(&source.text, header.as_ref())
            .map_err(|(message, offset)| Diagnostic::error(message).at(source.locate(offset)))?;
        let whitespace = header.map_or(Whitespace::UNSET, |header| header.whitespace);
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
