//! Problems in a user's input, with the places that show them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A place in a file as the user wrote it, before any rendering.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The path to show, which also opens the file unless it is a shipped formula's.
    pub file: Arc<str>,
    /// From 1; 0 means the whole file.
    pub line: u32,
    /// In characters, from 1; 0 means the whole line.
    pub column: u32,
}

impl Location {
    pub fn new(file: impl Into<Arc<str>>, line: u32, column: u32) -> Self {
        Self { file: file.into(), line, column }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub location: Location,
    /// How many characters to underline; 0 means to the end of the line.
    pub length: u32,
    pub text: String,
}

/// Text that is in no file: what a template rendered to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Excerpt {
    /// The number of the first line of `text`.
    pub first_line: u32,
    pub text: String,
    /// The line and column of the fault, counted like a `Location`.
    pub line: u32,
    pub column: u32,
}

/// One problem. It names no host, so that the same fault on many hosts is reported once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The fault first, then related places such as the import chain or a cycle's other states.
    pub labels: Vec<Label>,
    pub rendered: Option<Box<Excerpt>>,
    pub notes: Vec<String>,
    pub help: Option<Box<str>>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            message: message.into(),
            labels: Vec::new(),
            rendered: None,
            notes: Vec::new(),
            help: None,
        }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    #[must_use]
    pub fn at(self, location: Location) -> Self {
        self.label(location, "")
    }

    #[must_use]
    pub fn label(mut self, location: Location, text: impl Into<String>) -> Self {
        self.labels.push(Label { location, length: 0, text: text.into() });
        self
    }

    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into().into());
        self
    }

    /// Adds "did you mean ...?" if one of `known` is near `mistyped`.
    #[must_use]
    pub fn suggest<'a>(self, mistyped: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match near_name(mistyped, known) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

/// The one-line form, for a state's comment and for JSON.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(label) = self.labels.first() {
            write!(out, "{}: ", label.location)?;
        }
        out.write_str(&self.message)?;
        for label in self.labels.iter().skip(1) {
            write!(out, "; {}: {}", label.location, label.text)?;
        }
        let mut remarks = self.notes.iter().map(String::as_str).chain(self.help.as_deref());
        remarks.try_for_each(|remark| write!(out, "; {remark}"))
    }
}

impl std::error::Error for Diagnostic {}

/// The known name that `mistyped` most likely meant.
pub fn near_name<'a>(mistyped: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = mistyped.len().div_ceil(3);
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(mistyped.len()) <= allowed)
        .map(|name| (strsim::osa_distance(mistyped, name), name))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}
