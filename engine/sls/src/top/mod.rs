//! Top files: which SLS files a host gets, and from which environment.

mod file;

use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::{Diagnostic, Location};

use self::file::Sections;
use crate::render::Session;
use crate::site::{BASE, PillarMerging, TopMerging};

pub struct Assignment {
    pub environment: Arc<str>,
    /// An SLS name, or a glob of them.
    pub sls: String,
    pub location: Location,
    pub ignore_missing: bool,
}

/// `None` if there is no top file.
pub fn assignments(session: &Arc<Session>) -> Result<Option<Vec<Assignment>>, Vec<Diagnostic>> {
    let options = &session.environments.site.options;
    let is_pillar = session.environments.is_pillar;
    let chosen = session.environments.chosen();
    let strategy = if is_pillar { TopMerging::MergeAll } else { options.top_file_merging_strategy };
    let sole_top = chosen.or(match is_pillar {
        true => (options.pillar_source_merging_strategy == PillarMerging::None).then_some(BASE),
        false => options.state_top_saltenv.as_deref(),
    });
    let mut names = Vec::from_iter(session.environments.names());
    if !is_pillar && !options.env_order.is_empty() {
        names =
            options.env_order.iter().map(String::as_str).filter(|it| names.contains(it)).collect();
    }

    let (mut all, mut has_top) = (Sections::new(), false);
    for name in sole_top.map_or(names, |name| vec![name]) {
        let counts = |section: &str| match strategy {
            _ if chosen.is_some() => section == name,
            _ if sole_top.is_some() => true,
            TopMerging::MergeAll => true,
            TopMerging::Same => section == name,
            TopMerging::Merge => name == BASE || section == name && !all.contains_key(section),
        };
        let read = |name| file::read(&session.enter(name).map_err(|fault| vec![fault])?, &counts);
        let sections = match read(name)? {
            None if strategy == TopMerging::Same => read(&options.default_top)?,
            sections => sections,
        };
        has_top |= sections.is_some();
        for (environment, matched) in sections.into_iter().flatten() {
            let known = all.entry(environment).or_default();
            if strategy == TopMerging::Merge {
                known.clear();
            }
            known.extend(matched);
        }
    }

    let mut unique = IndexMap::new();
    for mut matched in all.into_values() {
        matched.sort_by_key(|(order, _)| *order);
        for (_, it) in matched {
            unique.entry((it.environment.clone(), it.sls.clone())).or_insert(it);
        }
    }
    Ok(has_top.then(|| unique.into_values().collect()))
}
