//! The pillar from the files that the top files give a host.

use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use super::combine;
use super::origins::{self, Layer};
use super::parsed::Parsed;
use crate::files::{Source, path};
use crate::render::{DEFAULT_PIPELINE, Document, Session, variables};
use crate::site::Options;
use crate::yaml::{Kind, Node};
use crate::{limits, top};

/// Roughly what it takes to trace one file at one place.
const LAYER_BYTES: usize = 2048;

pub fn compile(session: &Arc<Session>) -> Result<Map, Vec<Diagnostic>> {
    let options = &session.environments.site.options;
    let (mut pillar, mut errors) = (Map::new(), Vec::new());
    let assignments = top::assignments(session)?.unwrap_or_default();
    for alike in assignments.chunk_by(|one, next| one.environment == next.environment) {
        let session = &session.enter(&alike[0].environment).map_err(|fault| vec![fault])?;
        let mut files = Files::new(session, options);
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
    /// At least the footprint of `data`. Keys that merge count twice, until it is measured.
    bytes: usize,
}

impl Loaded {
    fn combine(&mut self, over: Self, options: &Options) {
        combine(&mut self.data, over.data, options);
        self.layers.extend(over.layers);
        self.bytes += over.bytes;
    }

    fn measure(&mut self, counts: impl Fn(&Map) -> bool) -> usize {
        // A clone would make the top level look shared.
        let data = Value::Map(std::mem::take(&mut self.data));
        let bytes = data.measure(limits::PILLAR_BYTES, &counts);
        if let Value::Map(data) = data {
            self.data = data;
        }
        bytes
    }

    fn under(self, key: &str) -> Self {
        let layers = self.layers.into_iter().map(|layer| layer.under(key)).collect();
        let bytes =
            self.bytes + Value::from(Map::new().with(key, Map::new())).footprint(usize::MAX);
        Self { data: Map::new().with(key, self.data), layers, bytes }
    }
}

struct Files<'a> {
    session: &'a Arc<Session>,
    options: &'a Options,
    /// By name, and then by `defaults`. A file that is still loading is empty here, which ends a
    /// circle.
    loaded: HashMap<String, HashMap<String, Arc<Loaded>>>,
    depth: usize,
    errors: Vec<Diagnostic>,
    /// How often a file was rendered again, with other `defaults`.
    repeats: usize,
    /// The bytes that includes have copied or rendered again.
    copied: usize,
    /// A limit has been passed, so nothing more is loaded.
    is_stopped: bool,
}

impl<'a> Files<'a> {
    fn new(session: &'a Arc<Session>, options: &'a Options) -> Self {
        let (loaded, errors) = Default::default();
        Self {
            session,
            options,
            loaded,
            depth: 0,
            errors,
            repeats: 0,
            copied: 0,
            is_stopped: false,
        }
    }

    fn load(&mut self, name: &str, defaults: &Map, wanted_at: &Location) -> Arc<Loaded> {
        let key = format!("{:#}", Value::from(defaults.clone()));
        let variants = self.loaded.entry(name.to_owned()).or_default();
        if let Some(known) = variants.get(&key) {
            return known.clone();
        }
        let is_repeat = !variants.is_empty();
        variants.insert(key.clone(), Arc::default());
        self.repeats += usize::from(is_repeat);
        self.copied += key.len();
        if self.repeats > limits::PILLAR_REPEATS {
            let limit = format!("{} files that are rendered again", limits::PILLAR_REPEATS);
            self.stop(&limit, wanted_at);
        }
        if self.is_stopped {
            return Arc::default();
        }
        self.depth += 1;
        let data = self.read(name, defaults, is_repeat, wanted_at);
        self.depth -= 1;
        let data = Arc::new(data.map_err(|error| self.errors.push(error)).unwrap_or_default());
        self.loaded.entry(name.to_owned()).or_default().insert(key, data.clone());
        data
    }

    fn read(
        &mut self,
        name: &str,
        defaults: &Map,
        is_repeat: bool,
        wanted_at: &Location,
    ) -> Result<Loaded, Diagnostic> {
        let session = self.session;
        let source = session.find_sls(name, self.depth, Some(wanted_at))?;
        let variables = variables::for_sls(&source, name, &session.environment, defaults);
        let draft = session.draft(&source, DEFAULT_PIPELINE, &variables)?;
        let (decrypter, mut layers) = (&*session.templates.decrypter, Vec::new());
        let (parsed, document) = match session.scope.environment.pillar_trace() {
            None => session.templates.pillar_files.get(&source.path, draft, decrypter)?,
            Some(_) => {
                let (parsed, document, outline) = Parsed::outlined(draft, decrypter)?;
                layers.push(Layer::outlined(&parsed.own, outline));
                (parsed, document)
            }
        };
        self.copied += if is_repeat { parsed.bytes } else { 0 };
        let own = Loaded { data: parsed.own, layers, bytes: parsed.bytes };
        let Some(list) = parsed.include else { return Ok(own) };
        let mut included = Loaded::default();
        for item in document.list(list, "`include`")? {
            self.include(Include::read(item, &document)?, &source, &mut included);
        }
        if included.data.is_empty() {
            return Ok(own);
        }
        let (mut all, over) = if self.options.pillar_includes_override_sls {
            (own, included)
        } else {
            (included, own)
        };
        all.combine(over, self.options);
        self.copied += all.measure(|map| !map.is_shared());
        self.check_size(&mut all, wanted_at);
        Ok(all)
    }

    fn include(&mut self, include: Include, from: &Source, into: &mut Loaded) {
        let pattern = match include.name.strip_prefix('.') {
            Some(relative) => format!("{}/{relative}", path::folder_of(&from.path)),
            None => include.name,
        };
        let pattern = pattern.trim_start_matches('/').replace('/', ".");
        for name in self.session.roots().expand(&pattern) {
            let loaded = Loaded::clone(&self.load(&name, &include.defaults, &include.location));
            if self.is_stopped {
                return;
            }
            let loaded = match &include.key {
                Some(key) if !loaded.data.is_empty() => key.rsplit(':').fold(loaded, Loaded::under),
                _ => loaded,
            };
            into.combine(loaded, self.options);
            self.check_size(into, &include.location);
        }
    }

    /// Shared parts count each time, as all that reads the pillar meets them each time.
    fn check_size(&mut self, loaded: &mut Loaded, at: &Location) {
        if loaded.bytes > limits::PILLAR_BYTES {
            loaded.bytes = loaded.measure(|_| true);
        }
        let traced = loaded.layers.len() * LAYER_BYTES;
        if loaded.bytes.max(self.copied).max(traced) > limits::PILLAR_BYTES {
            self.stop(&limits::mebibytes(limits::PILLAR_BYTES), at);
            *loaded = Loaded::default();
        }
    }

    fn stop(&mut self, limit: &str, at: &Location) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            let message = format!("the pillar's includes expand to more than the limit of {limit}");
            let help = "look for files that each include the next one more than once";
            self.errors.push(Diagnostic::error(message).at(at.clone()).help(help));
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
