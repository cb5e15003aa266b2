//! Finds the programs that a tree has in `_states` and `_modules`.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::files::{Entry, Roots};
use crate::plugins::reads_as_plugin;

pub const STATES: &str = "_states";
pub const MODULES: &str = "_modules";

/// The programs of one folder, by the module that each provides.
pub struct Extensions {
    folder: &'static str,
    paths: OnceLock<HashMap<String, String>>,
}

impl Extensions {
    pub fn new(folder: &'static str) -> Self {
        Self { folder, paths: OnceLock::new() }
    }

    /// The path within the roots of the program for `function`.
    pub fn find(&self, roots: &Roots, function: &str) -> Option<&str> {
        let (module, _) = function.split_once('.')?;
        self.paths.get_or_init(|| self.scan(roots)).get(module).map(String::as_str)
    }

    pub fn modules(&self, roots: &Roots) -> impl Iterator<Item = &str> {
        self.paths.get_or_init(|| self.scan(roots)).keys().map(String::as_str)
    }

    fn scan(&self, roots: &Roots) -> HashMap<String, String> {
        let mut paths = HashMap::new();
        for entry in roots.everything() {
            if let Some((folder, name)) = entry.path.split_once('/')
                && folder == self.folder
                && !name.contains('/')
                && is_program(roots, entry)
            {
                let module = name.split('.').next().unwrap_or(name);
                paths.entry(module.to_owned()).or_insert_with(|| entry.path.clone());
            }
        }
        paths
    }
}

/// Salt's Python plug-ins live in the same folders, and are not programs.
pub fn is_program(roots: &Roots, entry: &Entry) -> bool {
    let contents = || {
        let (shown, file) = roots.find(&entry.path).ok()??;
        file.read(&shown).map_err(|fault| roots.pass_over(fault)).ok()
    };
    let is_plugin = |contents: &[u8]| {
        entry.path.ends_with(".py") && reads_as_plugin(&String::from_utf8_lossy(contents))
    };
    let runs = |it: Vec<u8>| it.starts_with(b"#!") && !is_plugin(&it) || it.starts_with(b"\x7fELF");
    let is_extensible = [STATES, MODULES].iter().any(|folder| entry.path.starts_with(folder));
    is_extensible && !entry.is_folder && entry.mode & 0o111 != 0 && contents().is_some_and(runs)
}
