//! Compiles one host's pillar from the files that the pillar top file gives it.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use crate::files::{Source, path};
use crate::render::{Document, Session};
use crate::yaml::{Kind, Node};
use crate::{Cipher, decrypt, limits, top};

/// Mappings merge at every depth. Anything else in `over` replaces what was there.
pub fn merge(base: &mut Map, over: &Map) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Map(inner)), Value::Map(more)) => merge(inner, more),
            _ => base.set(key.clone(), value.clone()),
        }
    }
}

/// The files merge over the pillar that `session` already has.
pub fn compile(session: &Arc<Session>) -> Result<Map, Vec<Diagnostic>> {
    let mut pillar = Map::clone(&session.scope.facts.pillar);
    let mut files = Files { session, loaded: HashMap::new(), depth: 0, errors: Vec::new() };
    for assignment in top::assignments(session)?.unwrap_or_default() {
        for name in session.roots().expand(&assignment.sls) {
            if !assignment.ignore_missing || !matches!(session.roots().sls(&name), Ok(None)) {
                merge(&mut pillar, &files.load(&name, &Map::new(), &assignment.location));
            }
        }
    }
    if files.errors.is_empty() { Ok(pillar) } else { Err(files.errors) }
}

struct Files<'a> {
    session: &'a Arc<Session>,
    /// By name and `defaults`. A file that is still loading is empty here, which ends a circle.
    loaded: HashMap<(String, Value), Arc<Map>>,
    depth: usize,
    errors: Vec<Diagnostic>,
}

impl Files<'_> {
    fn load(&mut self, name: &str, defaults: &Map, wanted_at: &Location) -> Arc<Map> {
        let key = (name.to_owned(), defaults.clone().into());
        if let Some(known) = self.loaded.get(&key) {
            return known.clone();
        }
        self.loaded.insert(key.clone(), Arc::default());
        self.depth += 1;
        let data = self.read(name, defaults, wanted_at).map_err(|error| self.errors.push(error));
        self.depth -= 1;
        let data = Arc::new(data.unwrap_or_default());
        self.loaded.insert(key, data.clone());
        data
    }

    fn read(
        &mut self,
        name: &str,
        defaults: &Map,
        wanted_at: &Location,
    ) -> Result<Map, Diagnostic> {
        let source = self.session.find_sls(name, self.depth, Some(wanted_at))?;
        let (mut root, document) = self.session.load_sls(&source, name, defaults)?;
        decrypt::node(&mut root, Cipher::Age, &*self.session.templates.decrypter, &document)?;
        let (mut included, mut own) = (Map::new(), Map::new());
        for (key, value) in document.top_level(root, "pillar keys")? {
            if key.as_str() != Some("include") {
                own.set(key.into_value(), value.into_value());
                continue;
            }
            for item in document.list(value, "`include`")? {
                self.include(Include::read(item, &document)?, &source, &mut included);
            }
        }
        if included.is_empty() {
            return Ok(own);
        }
        merge(&mut included, &own);
        Ok(included)
    }

    fn include(&mut self, include: Include, from: &Source, into: &mut Map) {
        let pattern = match include.name.strip_prefix('.') {
            Some(relative) => format!("{}/{relative}", path::folder_of(&from.path)),
            None => include.name,
        };
        let pattern = pattern.trim_start_matches('/').replace('/', ".");
        for name in self.session.roots().expand(&pattern) {
            let data = self.load(&name, &include.defaults, &include.location);
            match &include.key {
                Some(key) if !data.is_empty() => {
                    let nest = |inner, part: &str| Map::new().with(part, inner);
                    merge(into, &key.rsplit(':').fold(Map::clone(&data), nest));
                }
                _ => merge(into, &data),
            }
        }
    }
}

struct Include {
    name: String,
    /// Variables for the included template.
    defaults: Map,
    /// The path to nest the included data under.
    key: Option<String>,
    location: Location,
}

impl Include {
    fn read(item: Node, document: &Document) -> Result<Self, Diagnostic> {
        let (name, options) = match item.kind {
            Kind::Map(_) => {
                let (name, options) = document.single_entry(item, "an include with options")?;
                (name, document.map(options, "the options of an include")?)
            }
            _ => (item, Vec::new()),
        };
        let mut include = Self {
            name: document.text(&name, "an SLS name")?.to_owned(),
            defaults: Map::new(),
            key: None,
            location: document.locate(&name),
        };
        for (option, value) in options {
            match option.as_str().unwrap_or_default() {
                "key" if value.is_null() => {}
                "key" => {
                    let key = document.text(&value, "`key`")?;
                    if key.split(':').count() > limits::NESTING {
                        let message =
                            format!("`key` exceeds the limit of {} levels", limits::NESTING);
                        return Err(document.error(message, &value));
                    }
                    include.key = Some(key.to_owned());
                }
                "defaults" => {
                    let entries = document.map(value, "`defaults`")?.into_iter();
                    include.defaults = entries
                        .map(|(key, value)| (key.into_value(), value.into_value()))
                        .collect();
                }
                other => {
                    let error =
                        document.error(format!("an include has no option `{other}`"), &option);
                    return Err(error.suggest(other, ["key", "defaults"]));
                }
            }
        }
        Ok(include)
    }
}
