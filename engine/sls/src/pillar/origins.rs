//! Where a pillar's values come from.

use std::sync::{Arc, Mutex};

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use crate::{Answer, Decrypter, Environment, Outline, Rendering, Scope, Tree, decrypt, lock};

/// One host's pillar, with all that was merged into it.
pub struct PillarOrigins {
    pub pillar: Map,
    layers: Vec<Layer>,
}

/// One place that gave a key a value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PillarSetting {
    pub source: PillarSource,
    pub value: Value,
    /// The value is a part of the pillar, and nothing has replaced it.
    pub holds: bool,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PillarSource {
    /// The host's variables.
    Inventory,
    File(Location),
    /// What the caller merged over everything else.
    Overrides,
}

/// Takes the layers of a pillar, in the order in which they merge.
#[derive(Default)]
pub struct PillarTrace(Mutex<Vec<Layer>>);

#[derive(Clone)]
pub(super) struct Layer {
    data: Map,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Whole(PillarSource),
    /// With the number of keys that an include has nested it under.
    Keys(Arc<Outline>, usize),
}

impl Layer {
    pub fn whole(data: &Map, source: PillarSource) -> Self {
        Self { data: data.clone(), place: Place::Whole(source) }
    }

    pub fn outlined(data: &Map, outline: Outline) -> Self {
        Self { data: data.clone(), place: Place::Keys(Arc::new(outline), 0) }
    }

    pub fn under(self, key: &str) -> Self {
        let place = match self.place {
            Place::Keys(outline, depth) => Place::Keys(outline, depth + 1),
            whole => whole,
        };
        Self { data: Map::new().with(key, self.data), place }
    }

    /// Its value at `path`, or the one on the way there that is no mapping.
    fn setting(&self, path: &[&Value]) -> Option<PillarSetting> {
        let (mut value, mut depth) = (self.data.get(*path.first()?)?, 1);
        while let (Value::Map(map), Some(key)) = (value, path.get(depth)) {
            (value, depth) = (map.get(*key)?, depth + 1);
        }
        let source = match &self.place {
            Place::Whole(source) => source.clone(),
            Place::Keys(outline, nested) => {
                PillarSource::File(outline.locate(path.get(*nested..depth).unwrap_or_default()))
            }
        };
        Some(PillarSetting { source, value: value.clone(), holds: false })
    }
}

impl PillarTrace {
    pub(super) fn decrypt(&self, decrypter: &dyn Decrypter) {
        // A value that a later one replaced may be for another key. It stays as it was written.
        lock(&self.0).iter_mut().for_each(|layer| drop(decrypt::map(&mut layer.data, decrypter)));
    }
}

/// Makes the layers only if somebody asks for them.
pub(super) fn note<L: IntoIterator<Item = Layer>>(scope: &Scope, layers: impl FnOnce() -> L) {
    if let Some(trace) = scope.environment.pillar_trace() {
        lock(&trace.0).extend(layers());
    }
}

impl PillarOrigins {
    /// As [`Tree::pillar`].
    pub fn trace(tree: &Tree, scope: &Scope, overrides: &Map) -> Result<Self, Vec<Diagnostic>> {
        let tracing = Arc::new(Tracing(Arc::clone(&scope.environment), PillarTrace::default()));
        let scope = Scope { environment: Arc::clone(&tracing) as _, ..scope.clone() };
        let pillar = tree.pillar(&scope, overrides)?;
        let layers = std::mem::take(&mut *lock(&tracing.1.0));
        Ok(Self { pillar, layers })
    }

    /// The places that set the key at `path`, which ends with `value`. The latest comes first.
    pub fn settings(&self, path: &[&Value], value: &Value) -> Vec<PillarSetting> {
        let mut settings: Vec<PillarSetting> = Vec::new();
        for setting in self.layers.iter().rev().filter_map(|layer| layer.setting(path)) {
            // Several files may include the same one.
            if !settings.contains(&setting) {
                settings.push(setting);
            }
        }
        let is_joined = value.as_list().is_some()
            && settings.first().is_some_and(|latest| latest.value != *value);
        match settings.iter().position(|setting| setting.value == *value) {
            _ if is_joined => {
                let lists = settings.iter_mut().take_while(|it| it.value.as_list().is_some());
                for setting in lists {
                    let mut items = setting.value.as_list().into_iter().flatten();
                    let kept = value.as_list().unwrap_or_default();
                    setting.holds = items.any(|item| kept.contains(item));
                }
            }
            Some(place) => settings[place].holds = true,
            None => settings.iter_mut().take(1).for_each(|latest| latest.holds = true),
        }
        settings
    }
}

/// Another environment, with a trace.
struct Tracing(Arc<dyn Environment>, PillarTrace);

impl Environment for Tracing {
    fn pillar_trace(&self) -> Option<&PillarTrace> {
        Some(&self.1)
    }

    fn knows(&self, function: &str) -> bool {
        self.0.knows(function)
    }

    fn call(&self, function: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, String> {
        self.0.call(function, arguments, keywords)
    }

    fn stand_ins(&self) -> usize {
        self.0.stand_ins()
    }

    fn overrides(&self, function: &str) -> bool {
        self.0.overrides(function)
    }

    fn answer(
        &self,
        function: &str,
        arguments: Vec<Value>,
        keywords: Map,
    ) -> Result<Answer, String> {
        self.0.answer(function, arguments, keywords)
    }

    fn render(&self, rendering: Rendering<'_>) -> Option<Result<Value, Diagnostic>> {
        self.0.render(rendering)
    }
}
