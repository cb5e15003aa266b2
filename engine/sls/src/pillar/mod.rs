//! Compiles one host's pillar: from the pillar roots, and from the external pillars.

mod external;
mod file_tree;
mod files;
mod origins;
mod parsed;
mod stack;

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Map, MapPool, Value};

use self::external::External;
use self::origins::Layer;
pub use self::origins::{PillarOrigins, PillarSetting, PillarSource, PillarTrace};
pub use self::parsed::ParsedFiles;
use crate::render::Session;
use crate::site::{Environments, ExternalPillar, Options, PillarMerging, Site};
use crate::{Decrypter, Scope, decrypt};

pub struct Pillar {
    pub environments: Arc<Environments>,
    externals: Vec<External>,
    /// What merging makes, such as a pillar's top level, is often the same for many hosts too.
    merged: MapPool,
}

impl Pillar {
    pub fn open(site: &Arc<Site>, decrypter: &Arc<dyn Decrypter>) -> Result<Self, Diagnostic> {
        let has = |name: &str| {
            let in_git =
                |(it, _): &_| matches!(it, ExternalPillar::Roots(it) if it.contains_key(name));
            site.pillar.contains_key(name) || site.external_pillars.iter().any(in_git)
        };
        if let Some(name) = site.chosen_pillarenv().filter(|name| !has(name)) {
            let fault = Diagnostic::error(format!("the pillar has no environment `{name}`"));
            return Err(fault.suggest(name, site.pillar.keys().map(String::as_str)));
        }
        let externals = site.external_pillars.iter().map(|it| External::open(it, site, decrypter));
        Ok(Self {
            environments: Environments::of_pillar(site, &site.pillar, decrypter)?,
            externals: externals.collect::<Result<_, _>>()?,
            merged: MapPool::default(),
        })
    }

    /// All else merges over `scope.facts.pillar`, and `overrides` over that.
    pub fn compile(&self, scope: &Scope, overrides: &Map) -> Result<Map, Vec<Diagnostic>> {
        let (mut pillar, mut overrides) = (Map::clone(&scope.facts.pillar), overrides.clone());
        let decrypter = &*self.environments.usual().1.decrypter;
        for given in [&mut pillar, &mut overrides] {
            decrypt::map(given, decrypter).map_err(|fault| vec![fault])?;
        }
        origins::note(scope, || [Layer::whole(&pillar, PillarSource::Inventory)]);
        let options = &self.environments.site.options;
        let mut sources = Vec::from_iter(self.externals.iter().map(Some));
        sources.insert(if options.ext_pillar_first { sources.len() } else { 0 }, None);
        for source in sources {
            // Each source sees all that came before it.
            let mut scope = scope.clone();
            scope.facts.pillar = Arc::new(pillar.clone());
            merge(Arc::make_mut(&mut scope.facts.pillar), &overrides);
            let session = Session::new(&self.environments, scope);
            let more = source.map_or_else(|| files::compile(&session), |it| it.read(&session))?;
            combine(&mut pillar, more, options);
        }
        merge(&mut pillar, &overrides);
        origins::note(scope, || [Layer::whole(&overrides, PillarSource::Overrides)]);
        scope.environment.pillar_trace().inspect(|trace| trace.decrypt(decrypter));
        self.merged.share(&mut pillar);
        Ok(pillar)
    }
}

/// Mappings merge at every depth. Anything else in `over` replaces what was there.
pub fn merge(base: &mut Map, over: &Map) {
    merge_deeply(base, over.clone(), false);
}

/// Merges one source of pillar over the earlier ones, as the site has chosen.
fn combine(base: &mut Map, over: Map, options: &Options) {
    match options.pillar_source_merging_strategy {
        _ if base.is_empty() => *base = over,
        PillarMerging::Overwrite => base.extend(over),
        PillarMerging::Recurse => merge_deeply(base, over, options.pillar_merge_lists),
        PillarMerging::None => merge_deeply(base, over, false),
    }
}

fn merge_deeply(base: &mut Map, over: Map, joins_lists: bool) {
    // Either way nothing has to be copied.
    if base.is_empty() || base.address() == over.address() {
        *base = over;
        return;
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Map(inner)), Value::Map(more)) => merge_deeply(inner, more, joins_lists),
            (Some(Value::List(items)), Value::List(mut more)) if joins_lists => {
                let known = std::collections::HashSet::<&Value>::from_iter(&*items);
                more.retain(|item| !known.contains(item));
                items.extend(more);
            }
            (_, value) => base.set(key, value),
        }
    }
}
