//! Ansible's inventories. Each format fills one `Catalogue`, which then gives the hosts.

mod access;
mod catalogue;
mod expansion;
mod ini;
mod literal;
mod pattern;
mod ranges;
mod structured;
mod variable_files;

use std::path::Path;
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Location, Map, Value};

use super::Listing;
use super::document::{Document, Source};
use super::keys::Keys;
use super::script::Script;

pub(super) const GROUP_VARS: &str = "group_vars";
pub(super) const HOST_VARS: &str = "host_vars";

/// Variables, each with the place that set it.
type Variables = indexmap::IndexMap<Value, (Value, Location)>;

/// `group_vars` and `host_vars` are looked for beside `file`.
pub(super) fn from_ini(
    source: &Source,
    file: &Path,
    keys: &Arc<Keys>,
) -> Result<Listing, Vec<Diagnostic>> {
    ini::parse(source)?.into_hosts(file, keys)
}

pub(super) fn from_document(
    document: &Document,
    script: Option<&Script>,
    file: &Path,
    keys: &Arc<Keys>,
) -> Result<Listing, Vec<Diagnostic>> {
    let mut catalogue = structured::parse(document)?;
    if let Some(script) = script.filter(|_| structured::wants_host_calls(document)) {
        for (name, host) in &mut catalogue.hosts {
            let answer =
                script.variables_of(name).and_then(|source| Document::json_or_yaml(&source));
            let answer = answer.map_err(|problem| vec![problem])?;
            host.variables.extend(located(&answer, &[], &answer.entries));
        }
    }
    catalogue.into_hosts(file, keys)
}

/// The variables in `mapping`, which is at `path` in the document.
fn located(document: &Document, path: &[&Value], mapping: &Map) -> Variables {
    let locate = |key| document.locate(&[path, &[key]].concat());
    mapping.iter().map(|(key, value)| (key.clone(), (value.clone(), locate(key)))).collect()
}
