//! Finds the parts of a Salt tree that only Salt can run.

use saltmarsh_model::{Diagnostic, Location};

use crate::files::{Entry, Roots};
use crate::render;

/// Folders for the plug-ins of Salt's master and daemons.
const PLUGIN_FOLDERS: &str = "_auth _beacons _cache _clouds _engines _executors _fileserver \
    _log_handlers _matchers _output _proxy _queues _returners _roster _runners _sdb _serializers \
    _thorium _tokens _tops _wheel _wrapper";

/// `is_own` says whether the tree has a renderer of that name.
pub fn renderers(roots: &Roots, is_own: impl Fn(&str) -> bool) -> impl Iterator<Item = Diagnostic> {
    let files = roots.everything().iter().filter(|entry| entry.path.ends_with(".sls"));
    files
        .filter_map(|entry| roots.source(&entry.path).ok()?)
        .filter_map(move |source| render::check_shebang(&source, &is_own).err())
}

pub fn plugins(roots: &Roots) -> impl Iterator<Item = Diagnostic> {
    roots.everything().iter().filter_map(|entry| plugin(roots, entry))
}

fn plugin(roots: &Roots, entry: &Entry) -> Option<Diagnostic> {
    let (folder, _) = entry.path.split_once('/')?;
    if !entry.path.ends_with(".py") || !PLUGIN_FOLDERS.split(' ').any(|known| known == folder) {
        return None;
    }
    let (shown, _) = roots.find(&entry.path).ok()??;
    let message = format!("Salt's Python plug-ins in `{folder}` are not supported");
    let help = "nothing that depends on it will work";
    Some(Diagnostic::warning(message).at(Location::new(shown, 0, 0)).help(help))
}
