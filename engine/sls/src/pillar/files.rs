//! The pillar from the files that the top files give a host.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use super::combine;
use super::origins::{self, Layer};
use crate::files::{Source, path};
use crate::render::{Document, Session};
use crate::site::Options;
use crate::yaml::{Kind, Node};
use crate::{Cipher, Outline, decrypt, limits, top};

pub fn compile(session: &Arc<Session>) -> Result<Map, Vec<Diagnostic>> {
    let options = &session.environments.site.options;
    let (mut pillar, mut errors) = (Map::new(), Vec::new());
    let assignments = top::assignments(session)?.unwrap_or_default();
    for alike in assignments.chunk_by(|one, next| one.environment == next.environment) {
        let session = &session.enter(&alike[0].environment).map_err(|fault| vec![fault])?;
        let mut files =
            Files { session, options, loaded: HashMap::new(), depth: 0, errors: Vec::new() };
        for assignment in alike {
            for name in session.roots().expand(&assignment.sls) {
                if !assignment.ignore_missing || !matches!(session.roots().sls(&name), Ok(None)) {
                    let loaded = files.load(&name, &Map::new(), &assignment.location);
                    combine(&mut pillar, loaded.data.clone(), options);
                    origins::note(&session.scope, || loaded.layers.clone());
                }
            }
        }
        errors.extend(files.errors);
    }
    if errors.is_empty() { Ok(pillar) } else { Err(errors) }
}

/// A file with all that it includes.
#[derive(Clone, Default)]
struct Loaded {
    data: Map,
    /// Only while origins are traced.
    layers: Vec<Layer>,
}

impl Loaded {
    fn combine(&mut self, over: Self, options: &Options) {
        combine(&mut self.data, over.data, options);
        self.layers.extend(over.layers);
    }

    fn under(self, key: &str) -> Self {
        let layers = self.layers.into_iter().map(|layer| layer.under(key)).collect();
        Self { data: Map::new().with(key, self.data), layers }
    }
}

struct Files<'a> {
    session: &'a Arc<Session>,
    options: &'a Options,
    /// By name and `defaults`. A file that is still loading is empty here, which ends a circle.
    loaded: HashMap<(String, Value), Arc<Loaded>>,
    depth: usize,
    errors: Vec<Diagnostic>,
}

impl Files<'_> {
    fn load(&mut self, name: &str, defaults: &Map, wanted_at: &Location) -> Arc<Loaded> {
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
    ) -> Result<Loaded, Diagnostic> {
        let source = self.session.find_sls(name, self.depth, Some(wanted_at))?;
        let (mut root, document) = self.session.load_sls(&source, name, defaults)?;
        decrypt::node(&mut root, Cipher::Age, &*self.session.templates.decrypter, &document)?;
        let trace = self.session.scope.environment.pillar_trace();
        let outline = trace.map(|_| Outline::of_root(&root, &document));
        let (mut included, mut own) = (Loaded::default(), Map::new());
        for (key, value) in document.top_level(root, "pillar keys")? {
            if key.as_str() != Some("include") {
                own.set(key.into_value(), value.into_value());
                continue;
            }
            for item in document.list(value, "`include`")? {
                self.include(Include::read(item, &document)?, &source, &mut included);
            }
        }
        let layers = Vec::from_iter(outline.map(|outline| Layer::outlined(&own, outline)));
        let own = Loaded { data: own, layers };
        if included.data.is_empty() {
            return Ok(own);
        }
        let (mut data, over) = if self.options.pillar_includes_override_sls {
            (own, included)
        } else {
            (included, own)
        };
        data.combine(over, self.options);
        Ok(data)
    }

    fn include(&mut self, include: Include, from: &Source, into: &mut Loaded) {
        let pattern = match include.name.strip_prefix('.') {
            Some(relative) => format!("{}/{relative}", path::folder_of(&from.path)),
            None => include.name,
        };
        let pattern = pattern.trim_start_matches('/').replace('/', ".");
        for name in self.session.roots().expand(&pattern) {
            let loaded = Loaded::clone(&self.load(&name, &include.defaults, &include.location));
            let loaded = match &include.key {
                Some(key) if !loaded.data.is_empty() => key.rsplit(':').fold(loaded, Loaded::under),
                _ => loaded,
            };
            into.combine(loaded, self.options);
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
