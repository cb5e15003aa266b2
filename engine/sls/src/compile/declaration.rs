//! States as they were declared: what Salt calls high data.

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::{Location, Value, wildcard};

use super::requisite::{Item, Keyword};

#[derive(Default)]
pub struct High {
    pub declarations: IndexMap<String, Declaration>,
    pub extensions: Vec<(String, Declaration)>,
    /// Globs of SLS names.
    pub excluded_files: Vec<String>,
    pub excluded_ids: Vec<String>,
    /// False if something could not be read, so that its states are unknown.
    pub complete: bool,
}

impl High {
    pub fn excludes_file(&self, sls: &str) -> bool {
        self.excluded_files.iter().any(|pattern| wildcard::matches(pattern, sls))
    }

    pub fn call(&self, (id, call): Address) -> Option<&Call> {
        self.declarations.get_index(id)?.1.calls.get(call)
    }

    pub fn call_mut(&mut self, (id, call): Address) -> Option<&mut Call> {
        self.declarations.get_index_mut(id)?.1.calls.get_mut(call)
    }

    pub fn calls(&self) -> impl Iterator<Item = (Address, &Declaration, &Call)> {
        self.declarations.values().enumerate().flat_map(|(id, declaration)| {
            let calls = declaration.calls.iter().enumerate();
            calls.map(move |(index, call)| ((id, index), declaration, call))
        })
    }

    /// The call of `module` under `id`.
    pub fn address(&self, id: &str, module: &str) -> Option<Address> {
        let (index, _, declaration) = self.declarations.get_full(id)?;
        Some((index, declaration.calls.iter().position(|call| call.module == module)?))
    }
}

/// The index of a declaration, and of a call within it.
pub type Address = (usize, usize);

/// Everything under one ID.
pub struct Declaration {
    pub sls: Arc<str>,
    /// The files whose includes led to `sls`, nearest first.
    pub included_from: Arc<[Arc<str>]>,
    pub location: Location,
    pub calls: Vec<Call>,
}

#[derive(Clone)]
pub struct Call {
    pub module: String,
    /// An `extend` may leave it out.
    pub function: Option<String>,
    pub location: Location,
    pub arguments: Vec<Argument>,
    /// Its place in the order of definition, which counts if it has no `order`.
    pub position: Option<u32>,
}

impl Call {
    pub fn has(&self, key: &str) -> bool {
        self.arguments.iter().any(|argument| argument.key == key)
    }

    /// Adds to a requisite's list, and replaces any other argument.
    pub fn extend(&mut self, argument: Argument) {
        if argument.key == "name" {
            self.arguments.retain(|old| old.key != "names");
        }
        let Some(old) = self.arguments.iter_mut().rfind(|old| old.key == argument.key) else {
            return self.arguments.push(argument);
        };
        match (&mut old.content, argument.content) {
            (Content::Requisites(Keyword::Forward(_), items), Content::Requisites(_, more)) => {
                items.extend(more);
            }
            (_, content) => *old = Argument { content, ..argument },
        }
    }
}

#[derive(Clone)]
pub struct Argument {
    pub key: String,
    pub location: Location,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Plain(Value),
    Requisites(Keyword, Vec<Item>),
    Names(Vec<Name>),
}

/// One entry of `names`.
#[derive(Clone)]
pub struct Name {
    pub name: Value,
    pub location: Location,
    pub overrides: Vec<Argument>,
}
