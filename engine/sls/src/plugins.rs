//! Finds a tree's Python plug-ins, and tells from their text what they may provide.
//!
//! Only running a file settles that. But Python is started only if the text leaves it possible, and
//! `check`, which has no host, goes by the text alone.

use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Digest};

use crate::extensions::is_program;
use crate::files::{Entry, Roots};

/// The folders of a tree whose Python we run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PluginFolder {
    Modules,
    States,
    Grains,
    Utils,
    Renderers,
    Pillar,
}

impl PluginFolder {
    pub(crate) const ALL: [Self; 6] =
        [Self::Modules, Self::States, Self::Grains, Self::Utils, Self::Renderers, Self::Pillar];

    pub fn name(self) -> &'static str {
        match self {
            Self::Modules => "_modules",
            Self::States => "_states",
            Self::Grains => "_grains",
            Self::Utils => "_utils",
            Self::Renderers => "_renderers",
            Self::Pillar => "_pillar",
        }
    }

    /// The folder that `path` lies in.
    pub fn of(path: &str) -> Option<Self> {
        let (folder, _) = path.split_once('/')?;
        Self::ALL.into_iter().find(|it| it.name() == folder)
    }
}

/// One file, or one package.
#[non_exhaustive]
pub struct Plugin {
    pub folder: PluginFolder,
    /// The file's name without `.py`, or the package's.
    pub name: String,
    /// Within the roots.
    pub path: String,
    /// The module names that its text mentions for itself.
    pub names: Vec<String>,
    /// It has a `__virtual__`, which may work out yet another name.
    pub is_virtual: bool,
    /// `None` if it cannot be read. Running it then says why.
    text: Option<Arc<str>>,
}

pub struct Plugins {
    all: Vec<Plugin>,
    digest: Digest,
}

impl Plugins {
    /// An earlier one of `roots` hides a plug-in of the same name in a later one.
    pub(crate) fn find<'a>(roots: impl Iterator<Item = &'a Roots>) -> Result<Self, Diagnostic> {
        let (mut all, mut digests) = (Vec::<Plugin>::new(), Vec::new());
        for (roots, folder) in roots.flat_map(|it| PluginFolder::ALL.map(|folder| (it, folder))) {
            for entry in roots.list(folder.name())?.unwrap_or_default() {
                let entry = Entry { path: format!("{}/{}", folder.name(), entry.path), ..entry };
                if !entry.path.ends_with(".py") || entry.is_folder || is_program(roots, &entry) {
                    continue;
                }
                let text = roots.source(&entry.path).ok().flatten().map(|it| it.text.clone());
                digests.extend(Digest::of(text.as_deref().unwrap_or_default()).0);
                let plugin = Plugin::new(folder, entry.path, text);
                all.extend(plugin.filter(|new| all.iter().all(|it| it.path != new.path)));
            }
        }
        Ok(Self { all, digest: Digest::of(digests) })
    }

    pub fn all(&self) -> &[Plugin] {
        &self.all
    }

    pub fn of(&self, folder: PluginFolder) -> impl Iterator<Item = &Plugin> {
        self.all.iter().filter(move |plugin| plugin.folder == folder)
    }

    /// Of all their text.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether a file reads as if it had `function`.
    pub fn mention(&self, folder: PluginFolder, function: &str) -> bool {
        let Some((module, name)) = function.split_once('.') else { return false };
        self.of(folder).any(|it| it.names.iter().any(|own| own == module) && it.may_define(name))
    }

    /// Whether a file may have `function` under a name that its text does not show.
    pub fn may_hide(&self, folder: PluginFolder, function: &str) -> bool {
        let Some((_, name)) = function.split_once('.') else { return false };
        self.of(folder).any(|it| it.is_virtual && it.may_define(name))
    }
}

impl Plugin {
    /// `None` for a file that is only a part of a package, or private.
    fn new(folder: PluginFolder, path: String, text: Option<Arc<str>>) -> Option<Self> {
        let within = path.strip_prefix(folder.name())?.strip_prefix('/')?;
        let name = within.strip_suffix("/__init__.py").or(within.strip_suffix(".py"))?.to_owned();
        if name.contains(['/', '.']) || name == "__init__" {
            return None;
        }
        let code = text.as_deref().unwrap_or_default();
        let after_virtual = code.lines().skip_while(|line| !line.starts_with("def __virtual__"));
        let body = after_virtual.skip(1).take_while(|line| !line.starts_with(char::is_alphabetic));
        let naming = code.lines().filter(|line| line.starts_with("__virtual"));
        let naming = naming.chain(body.filter(|line| line.contains("return ")));
        let quoted = naming.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
        let names = std::iter::once(&*name).chain(quoted.filter(|it| it.chars().all(is_in_name)));
        let (names, is_virtual) = (names.map(Into::into).collect(), code.contains("__virtual__"));
        Some(Self { folder, name, path, names, is_virtual, text })
    }

    fn may_define(&self, function: &str) -> bool {
        let Some(text) = &self.text else { return true };
        let is_open = ["import *", "globals()", "setattr("].iter().any(|it| text.contains(it));
        is_open || text.split(|it| !is_in_name(it)).any(|word| word == function)
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether an executable Python file is a plug-in of Salt's, and not a program that speaks our
/// protocol. Plug-ins are often saved with a `#!` line and an x bit.
pub(crate) fn reads_as_plugin(text: &str) -> bool {
    let code = || text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let has = |words: &[&str]| code().any(|line| words.iter().any(|word| line.contains(word)));
    let uses_salt =
        has(&["__salt__[", "__opts__[", "__grains__[", "__pillar__[", "def __virtual__"]);
    let talks = has(&["SALTMARSH_", "stdin", "sys.stdout", "print(", "__main__", "os.write("]);
    uses_salt || !talks && code().any(|line| line.starts_with("def "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_goes_by_its_own_name_and_those_that_it_gives_itself() {
        let text = "__virtualname__ = 'pkg'\ndef __virtual__():\n    if x:\n        return \"apt\"\n    \
                    return False, 'not here'\ndef version():\n    return 'other'\n";
        let plugin =
            Plugin::new(PluginFolder::Modules, "_modules/own.py".into(), Some(text.into()));
        let plugin = plugin.unwrap();
        assert_eq!(plugin.names, ["own", "pkg", "apt"]);
        assert!(plugin.may_define("version") && !plugin.may_define("vers"));
    }

    #[test]
    fn a_program_is_told_from_a_plugin() {
        assert!(reads_as_plugin("#!/usr/bin/python\ndef shout(word):\n    return word\n"));
        assert!(reads_as_plugin("#!/usr/bin/python\ndef a():\n    print(__grains__['id'])\n"));
        assert!(!reads_as_plugin("#!/bin/python3\n# was __salt__['a.b']\ndef a():\n print(1)\n"));
        assert!(!reads_as_plugin("#!/usr/bin/python3\n"));
    }
}
