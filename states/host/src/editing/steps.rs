//! Gathers file actions together with their descriptions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, Entry, FileAction, Kind, Located};
use saltmarsh_host_modules::{Action, Result};
use saltmarsh_model::{Failure, Map, Value};

use crate::Diff;
use crate::changes::{old_and_new, shown};

#[derive(Default)]
pub struct Steps {
    pub changes: Map,
    actions: Vec<Action>,
    destructive: bool,
    made_folders: HashSet<PathBuf>,
}

impl Steps {
    pub fn push(&mut self, action: impl Into<Action>) {
        self.actions.push(action.into());
    }

    /// Records the changes to one of several paths.
    pub fn note(&mut self, path: &Path, changes: Map) {
        if !changes.is_empty() {
            self.changes.set(shown(path), changes);
        }
    }

    /// Makes the folders above `target` with `access`, or fails if that is `None`.
    pub fn make_parents(&mut self, target: &Located, access: Option<&Access>) -> Result<()> {
        let path = target.path.display();
        if let Some(obstacle) = &target.obstacle {
            let obstacle = obstacle.display();
            return Err(Failure::new(format!("cannot create {path}: {obstacle} is not a folder")));
        }
        for folder in &target.missing_folders {
            let access = access.ok_or_else(|| {
                let folder = folder.display();
                Failure::missing(format!(
                    "cannot create {path}: there is no folder {folder}; `makedirs: true` makes it"
                ))
            })?;
            self.make_folder(folder, access);
        }
        Ok(())
    }

    pub fn make_folder(&mut self, path: &Path, access: &Access) {
        if self.made_folders.insert(path.to_owned()) {
            self.push(FileAction::MakeFolder { path: path.to_owned(), access: access.clone() });
        }
    }

    /// Gives an existing entry `access`, and returns what that changes.
    pub fn set_access(&mut self, path: &Path, entry: &Entry, access: &Access) -> Map {
        let changes = access_changes(Some(entry), access);
        if !changes.is_empty() {
            self.push(FileAction::SetAccess { path: path.to_owned(), access: access.clone() });
        }
        changes
    }

    pub fn remove(&mut self, path: &Path) {
        self.push(FileAction::Remove { path: path.to_owned() });
        self.overwrite(path);
    }

    /// Records that a later step puts something else in the place of `path`.
    pub fn overwrite(&mut self, path: &Path) {
        self.destructive = true;
        match self.changes.field_mut("removed") {
            Some(Value::List(removed)) => removed.push(shown(path).into()),
            _ => self.changes.set("removed", vec![shown(path)]),
        }
    }

    /// Clears `target` for a copy of `source`, or for `source` itself.
    pub fn make_way(&mut self, source: &Located, target: &Located) -> Result<()> {
        if source.path.starts_with(&target.path) || target.path.starts_with(&source.path) {
            let (source, target) = (source.path.display(), target.path.display());
            return Err(Failure::new(format!("{source} and {target} overlap")));
        }
        let is_folder = [source, target].iter().any(|it| it.kind() == Some(&Kind::Folder));
        match target.entry {
            Some(_) if is_folder => self.remove(&target.path),
            Some(_) => self.overwrite(&target.path),
            None => {}
        }
        Ok(())
    }

    /// Moves what is at `path` to `backup`. With `force`, that replaces an earlier backup.
    pub fn move_aside(&mut self, path: &Path, backup: &Located, force: bool) -> Result<()> {
        let refuse = |why| Failure::new(format!("the backup {} {why}", backup.path.display()));
        if path.starts_with(&backup.path) || backup.path.starts_with(path) {
            return Err(refuse("overlaps what it is to hold"));
        }
        match backup.entry {
            Some(_) if force => self.remove(&backup.path),
            Some(_) => return Err(refuse("exists already; `force: true` replaces it")),
            None => self.make_parents(backup, None)?,
        }
        self.push(FileAction::Rename { from: path.to_owned(), path: backup.path.clone() });
        self.changes.set("backup", shown(&backup.path));
        Ok(())
    }

    /// The comment reads "`verb` `name`", or says that there is nothing to do.
    pub fn finish(self, verb: &str, name: &Path) -> Diff {
        if self.actions.is_empty() {
            return Diff::unchanged(format!("{} is as it should be", name.display()));
        }
        let diff = Diff::change(format!("{verb} {}", name.display()), self.changes, self.actions);
        Diff { destructive: self.destructive, ..diff }
    }
}

/// How `access` differs from an entry's, or all of it for a new one.
pub(super) fn access_changes(entry: Option<&Entry>, access: &Access) -> Map {
    let unmet = entry.map_or_else(|| access.clone(), |entry| access.unmet_by(entry));
    let octal = |mode: u32| format!("{mode:04o}");
    let mut changes = Map::new();
    let mut note = |key: &str, old: Option<String>, new: Option<String>| match (old, new) {
        (Some(old), Some(new)) => changes.set(key, old_and_new(old, new)),
        (None, Some(new)) => changes.set(key, new),
        (_, None) => {}
    };
    note("user", None, unmet.user.map(|user| user.name));
    note("group", None, unmet.group.map(|group| group.name));
    note("mode", entry.map(|entry| octal(entry.mode)), unmet.mode.map(octal));
    changes
}
