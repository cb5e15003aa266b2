//! The folders `group_vars` and `host_vars`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use saltmarsh_model::Diagnostic;

use super::{Variables, located};
use crate::inventory::document::{Document, Source};
use crate::inventory::keys::Keys;

/// In the order in which they are tried.
const EXTENSIONS: [&str; 4] = ["", ".yml", ".yaml", ".json"];

/// Stops a loop of symbolic links.
const DEEPEST: usize = 8;

/// A folder's entries. Names are looked up here and never joined to a path, so none can leave it.
pub(super) struct VariableFiles(BTreeMap<OsString, PathBuf>);

impl VariableFiles {
    pub fn in_folder(folder: &Path) -> Result<Self, Diagnostic> {
        let entries = folder.read_dir().and_then(|entries| {
            entries.map(|entry| entry.map(|it| (it.file_name(), it.path()))).collect()
        });
        match entries {
            Ok(entries) => Ok(Self(entries)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self(BTreeMap::new())),
            Err(error) => {
                Err(Diagnostic::error(format!("cannot read {}: {error}", folder.display())))
            }
        }
    }

    /// The variables of a group or host, from its file or from all the files in its folder.
    pub fn load(&self, name: &str, keys: &Keys) -> Result<Variables, Diagnostic> {
        let mut variables = Variables::new();
        let entry = |extension| self.0.get(OsStr::new(&format!("{name}{extension}")));
        if let Some(path) = EXTENSIONS.into_iter().find_map(entry) {
            load_into(&mut variables, path, keys, 0)?;
        }
        Ok(variables)
    }
}

fn load_into(
    variables: &mut Variables,
    path: &Path,
    keys: &Keys,
    depth: usize,
) -> Result<(), Diagnostic> {
    if !path.is_dir() {
        let source = keys.open(Source::read(path)?)?;
        let document =
            Document::json_or_yaml(&source).inspect_err(|_| keys.hide_file(&source.name))?;
        variables.extend(located(&document, &[], &document.entries));
        return Ok(());
    }
    if depth == DEEPEST {
        return Err(Diagnostic::error(format!("{} is nested too deeply", path.display())));
    }
    for (name, path) in VariableFiles::in_folder(path)?.0 {
        let name = name.to_string_lossy();
        let extension = name.rfind('.').and_then(|dot| name.get(dot..)).unwrap_or_default();
        if !name.starts_with('.') && !name.ends_with('~') && EXTENSIONS.contains(&extension) {
            load_into(variables, &path, keys, depth + 1)?;
        }
    }
    Ok(())
}
