//! The environments of the states or of a pillar, each with its roots.

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::Diagnostic;

use super::{Layout, Site};
use crate::Decrypter;
use crate::files::{Roots, Shipped, path};
use crate::jinja::Templates;

pub const BASE: &str = "base";

pub struct Environments {
    pub site: Arc<Site>,
    pub is_pillar: bool,
    /// It always has `base`, and has it first.
    all: IndexMap<Arc<str>, Arc<Templates>>,
    /// The place in `all` of the one that the user has chosen.
    chosen: Option<usize>,
}

impl Environments {
    pub fn of_states(
        site: &Arc<Site>,
        shipped: Shipped,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Arc<Self>, Diagnostic> {
        let mut states = Self::open(site, &site.states, shipped, decrypter)?;
        states.chosen = site.saltenv.as_deref().map(|name| states.place_of(name)).transpose()?;
        Ok(Arc::new(states))
    }

    /// One of several pillars may lack the chosen environment, and is then empty.
    pub fn of_pillar(
        site: &Arc<Site>,
        layout: &Layout,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Arc<Self>, Diagnostic> {
        let (mut layout, chosen) = (layout.clone(), site.chosen_pillarenv());
        chosen.map(|name| layout.entry(name.to_owned()).or_default());
        let pillar = Self::open(site, &layout, &[], decrypter)?;
        let chosen = chosen.map(|name| pillar.place_of(name)).transpose()?;
        Ok(Arc::new(Self { is_pillar: true, chosen, ..pillar }))
    }

    fn open(
        site: &Arc<Site>,
        layout: &Layout,
        shipped: Shipped,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let mut all = IndexMap::new();
        for name in std::iter::once(BASE).chain(layout.keys().map(String::as_str)) {
            let roots = Roots::new(layout.get(name).map_or(&[], Vec::as_slice), shipped)?;
            all.insert(name.into(), Arc::new(Templates::new(roots, decrypter.clone())));
        }
        Ok(Self { site: site.clone(), is_pillar: false, all, chosen: None })
    }

    fn place_of(&self, name: &str) -> Result<usize, Diagnostic> {
        self.all.get_index_of(name).ok_or_else(|| {
            let known = match &Vec::from_iter(self.names())[..] {
                [only] => format!("the only one is `{only}`"),
                all => format!("there are {}", all.join(", ")),
            };
            let setting = if self.is_pillar { "pillar_roots" } else { "file_roots" };
            Diagnostic::error(format!("there is no environment `{name}`: {known}"))
                .help(format!("give its folders in `{setting}`, under `master` in saltmarsh.yaml"))
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.keys().map(|name| &**name)
    }

    pub fn chosen(&self) -> Option<&str> {
        self.chosen.map(|_| &**self.usual().0)
    }

    /// The one that is meant where none is named.
    pub fn usual(&self) -> (&Arc<str>, &Arc<Templates>) {
        self.at(self.chosen.unwrap_or_default())
    }

    pub fn get(&self, name: Option<&str>) -> Result<(&Arc<str>, &Arc<Templates>), Diagnostic> {
        name.map_or(Ok(self.usual()), |name| Ok(self.at(self.place_of(name)?)))
    }

    fn at(&self, place: usize) -> (&Arc<str>, &Arc<Templates>) {
        self.all.get_index(place).unwrap_or_else(|| unreachable!("places come from `all`"))
    }

    /// The roots of the environment that `url` names, or else of `otherwise`, and its path there.
    pub fn locate(
        &self,
        url: &str,
        otherwise: Option<&str>,
    ) -> Result<(&Roots, String), Diagnostic> {
        let (path, named) = path::from_url(url)?;
        Ok((&self.get(named.or(otherwise))?.1.roots, path))
    }

    pub fn roots(&self) -> impl Iterator<Item = &Roots> {
        self.all.values().map(|templates| &templates.roots)
    }

    /// Those of the chosen environment, or else of all.
    pub fn roots_in_use(&self) -> impl Iterator<Item = &Roots> {
        let is_used = |(place, _): &(usize, _)| self.chosen.is_none_or(|chosen| chosen == *place);
        self.roots().enumerate().filter(is_used).map(|(_, roots)| roots)
    }
}
