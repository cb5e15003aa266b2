//! An inventory's text, and the data in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};
use saltmarsh_sls::{DataFile, Outline, json, limits, text};

use super::script;

pub(super) struct Source {
    pub name: Arc<str>,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
        if bytes.len() > limits::FILE_BYTES {
            let limit = limits::FILE_BYTES >> 20;
            return Err(Diagnostic::error(format!("{name} is over the limit of {limit} MiB")));
        }
        if script::is_program(&bytes) {
            let problem = Diagnostic::error(format!("{name} is a program, but is not executable"));
            return Err(problem.help("run chmod +x on it"));
        }
        Self::decode(&name, &bytes)
    }

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        Ok(Self { name: name.into(), text: text::decode(bytes, name)? })
    }
}

/// A file that holds one mapping.
pub(super) struct Document {
    pub entries: Map,
    outline: Outline,
}

impl Document {
    pub fn yaml(source: &Source) -> Result<Self, Diagnostic> {
        Self::new(DataFile::load_ansible(&source.text, &source.name)?)
    }

    pub fn without_tags(source: &Source) -> Result<Self, Diagnostic> {
        Self::new(DataFile::load(&source.text, &source.name)?)
    }

    /// JSON is tried first, as YAML 1.1 reads some of its numbers and escapes differently.
    pub fn json_or_yaml(source: &Source) -> Result<Self, Diagnostic> {
        match json::load(&source.text) {
            Ok(value) => Self::new(DataFile { value, outline: Outline::whole(&source.name) }),
            Err(_) => Self::yaml(source),
        }
    }

    /// Jinja and then YAML. Templates may import files from `folder`.
    pub fn rendered(source: &Source, folder: &Path) -> Result<Self, Diagnostic> {
        Self::new(DataFile::render(&source.text, &source.name, folder)?)
    }

    fn new(DataFile { value, outline }: DataFile) -> Result<Self, Diagnostic> {
        match value {
            Value::Map(entries) => Ok(Self { entries, outline }),
            Value::Null => Ok(Self { entries: Map::new(), outline }),
            other => {
                let message = format!("expected a mapping, but this file holds {}", other.kind());
                Err(Diagnostic::error(message).at(outline.locate(&[])))
            }
        }
    }

    pub fn locate(&self, path: &[&Value]) -> Location {
        self.outline.locate(path)
    }
}

/// `what` reads like "host id".
pub(super) fn name_from(key: &Value, what: &str) -> Result<String, String> {
    match key {
        Value::String(name) if name.is_empty() || name.contains('\0') => {
            Err(format!("a {what} cannot be empty or hold a NUL character"))
        }
        Value::String(_) | Value::Int(_) => Ok(key.to_string()),
        other => Err(format!("YAML reads this {what} as {}; put it in quotes", other.kind())),
    }
}
