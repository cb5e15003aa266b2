//! `clean: true`: removes from a folder what no state asks for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Entry, Kind, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Failure;

use crate::arguments::PathPattern;
use crate::lossless;

fn relative(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned()
}

/// Whether `path` leads to a folder that is not empty. Hidden files count.
pub fn holds_anything(path: &Path, host: &Observer<'_>) -> Result<bool> {
    let folder = host.locate(path, LastLink::Follow)?;
    Ok(folder.kind() == Some(&Kind::Folder) && !host.walk(&folder.path, Some(1))?.is_empty())
}

/// What is to stay in a folder.
pub struct Clean {
    folder: PathBuf,
    kept: HashSet<PathBuf>,
    /// These stay with all that is in them.
    kept_trees: HashSet<PathBuf>,
}

impl Clean {
    /// `required` has the paths of the file states that the cleaning state requires.
    pub fn new(folder: &Path, required: &[String], host: &Observer<'_>) -> Result<Self> {
        if folder.parent().is_none() {
            return Err(Failure::new("will not clean /"));
        }
        host.note_cleaning(folder);
        let mut clean =
            Self { folder: folder.to_owned(), kept: HashSet::new(), kept_trees: HashSet::new() };
        for last in [LastLink::Keep, LastLink::Follow] {
            // A name that does not resolve is nothing in this folder.
            let locate = |name: &String| host.locate(&lossless::text_to_path(name), last).ok();
            for found in required.iter().filter_map(locate) {
                if found.path.starts_with(folder) && found.path != folder {
                    clean.keep(&found.path);
                    clean.kept_trees.insert(found.path);
                }
            }
        }
        Ok(clean)
    }

    pub fn keep(&mut self, path: &Path) {
        self.kept.extend(path.ancestors().map(Path::to_owned));
    }

    /// The topmost paths to remove. `found` is everything in the folder, sorted.
    pub fn strays(
        mut self,
        found: &[(PathBuf, Entry)],
        excluded: &[PathPattern],
    ) -> Result<Vec<PathBuf>> {
        for (path, _) in found {
            if PathPattern::any_matches(excluded, &relative(path, &self.folder))? {
                self.keep(path);
            }
        }
        let mut strays: Vec<PathBuf> = Vec::new();
        for (path, _) in found.iter().filter(|(path, _)| !self.kept.contains(path)) {
            let is_kept = path.ancestors().any(|above| self.kept_trees.contains(above));
            if !is_kept && strays.last().is_none_or(|top| !path.starts_with(top)) {
                strays.push(path.clone());
            }
        }
        Ok(strays)
    }
}
