//! What Salt's master would decide: where each environment's files are, and how they combine.

mod environments;
mod options;

use std::path::PathBuf;

use indexmap::IndexMap;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Location, Map, Value};

pub(crate) use self::environments::{BASE, Environments};
pub(crate) use self::options::{Options, PillarMerging, TopMerging};

/// Each environment's roots, with the first to win.
pub type Layout = IndexMap<String, Vec<PathBuf>>;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Site {
    pub states: Layout,
    pub pillar: Layout,
    /// The only environment whose top file counts, and the one that an SLS is looked for in.
    pub saltenv: Option<String>,
    /// The only environment of the pillar that counts.
    pub pillarenv: Option<String>,
    /// Each with the place that asks for it.
    pub external_pillars: Vec<(ExternalPillar, Location)>,
    pub(crate) options: Options,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ExternalPillar {
    /// Further pillar roots, with top files of their own.
    Roots(Layout),
    /// An entry of Salt's `ext_pillar`: its name and its settings.
    Named(String, Value),
}

impl Site {
    /// A site whose only environment is `base`.
    pub fn plain(states: &[PathBuf], pillar: &[PathBuf]) -> Self {
        let layout = |roots: &[PathBuf]| Layout::from([(BASE.to_owned(), roots.to_vec())]);
        Self { states: layout(states), pillar: layout(pillar), ..Self::default() }
    }

    /// Takes the settings that decide how files combine out of a master's configuration.
    pub fn configure(&mut self, master: &mut Map) -> Result<(), Vec<ArgumentError>> {
        self.options = Options::extract(master)?;
        Ok(())
    }

    /// The names that [`Self::configure`] takes.
    pub fn setting_names() -> impl Iterator<Item = &'static str> {
        Options::parameters().into_iter().map(|parameter| parameter.name)
    }

    pub fn chosen_pillarenv(&self) -> Option<&str> {
        let inherited = self.saltenv.as_deref().filter(|_| self.options.pillarenv_from_saltenv);
        self.pillarenv.as_deref().or(inherited)
    }

    /// Whether a failed state stops its host, unless it says otherwise.
    pub fn fails_hard(&self) -> bool {
        self.options.failhard
    }

    /// Whether package states share transactions, unless they say otherwise.
    pub fn aggregates_packages(&self) -> bool {
        self.options.state_aggregate.is_some_and(|it| it.has_packages())
    }

    /// The site's own settings, such as the profiles of `sdb`.
    pub fn opts(&self) -> &Map {
        &self.options.opts
    }

    /// How to reach Vault.
    pub fn vault(&self) -> &Map {
        &self.options.vault
    }
}
