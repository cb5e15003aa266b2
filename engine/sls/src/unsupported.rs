//! Finds the parts of a Salt tree that only Salt's Python can run.

use saltmarsh_model::{Diagnostic, Location};

use crate::extensions::{MODULES, STATES, is_program};
use crate::files::{Entry, Roots};
use crate::render;

/// Folders for Salt's Python plug-ins, besides the two that can hold extensions of ours.
const PLUGIN_FOLDERS: &str = "_auth _beacons _cache _clouds _engines _executors _fileserver \
    _grains _log_handlers _matchers _output _pillar _proxy _queues _renderers _returners _roster \
    _runners _sdb _serializers _thorium _tokens _tops _utils _wheel _wrapper";

pub fn renderers(roots: &Roots) -> impl Iterator<Item = Diagnostic> {
    let files = roots.everything().iter().filter(|entry| entry.path.ends_with(".sls"));
    files
        .filter_map(|entry| roots.source(&entry.path).ok()?)
        .filter_map(|source| render::check_shebang(&source).err())
}

pub fn plugins(roots: &Roots) -> impl Iterator<Item = Diagnostic> {
    roots.everything().iter().filter_map(|entry| plugin(roots, entry))
}

fn plugin(roots: &Roots, entry: &Entry) -> Option<Diagnostic> {
    let (folder, _) = entry.path.split_once('/')?;
    let extensible = [STATES, MODULES].contains(&folder);
    if !extensible && !PLUGIN_FOLDERS.split(' ').any(|known| known == folder) {
        return None;
    }
    let (shown, _) = roots.find(&entry.path).ok()??;
    if !entry.path.ends_with(".py") || extensible && is_program(roots, entry) {
        return None;
    }
    let help = match folder {
        _ if extensible => "rewrite it as an executable extension that starts with a `#!` line",
        "_grains" => "set these grains in the inventory, or in /etc/salt/grains on the host",
        _ => "nothing that depends on it will work",
    };
    let message = format!("Salt's Python plug-ins in `{folder}` are not supported");
    Some(Diagnostic::warning(message).at(Location::new(shown, 0, 0)).help(help))
}
