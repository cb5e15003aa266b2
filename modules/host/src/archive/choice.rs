//! Which of an archive's members are unpacked, by the rules of GNU tar.

use std::path::{Component, Path, PathBuf};

use saltmarsh_model::{Failure, wildcard};

use crate::Result;

/// The default takes every member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Choice {
    /// Only these members and what is below them, if there are any.
    pub names: Vec<String>,
    /// Whether `names` are patterns.
    pub wildcards: bool,
    /// Patterns that may match from any level of a path.
    pub excluded: Vec<String>,
}

fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// Whether `path` or a folder above it `fits`.
fn is_within(path: &Path, fits: impl Fn(&str) -> bool) -> bool {
    path.ancestors().any(|above| above.parent().is_some() && fits(&above.to_string_lossy()))
}

impl Choice {
    /// `path` is as the archive has it. Each of `names` that it answers to is marked in `found`.
    pub(super) fn takes(&self, path: &Path, found: &mut [bool]) -> bool {
        // Without the slash that ends the name of a folder.
        let path = path.components().as_path();
        let mut is_named = self.names.is_empty();
        for (name, found) in self.names.iter().zip(found) {
            let name = plain(Path::new(name));
            let name = name.to_string_lossy();
            let fits = |it: &str| it == name || self.wildcards && wildcard::matches(&name, it);
            if name.is_empty() || is_within(&plain(path), fits) || is_within(path, fits) {
                (is_named, *found) = (true, true);
            }
        }
        is_named && !self.excludes(path)
    }

    fn excludes(&self, path: &Path) -> bool {
        self.excluded.iter().map(|pattern| pattern.trim_end_matches('/')).any(|pattern| {
            is_within(path, |above| {
                let tails = above.match_indices('/').filter_map(|(at, _)| above.get(at + 1..));
                tails.chain([above]).any(|tail| wildcard::matches(pattern, tail))
            })
        })
    }

    pub(super) fn require_all(&self, found: &[bool]) -> Result<()> {
        match self.names.iter().zip(found).find(|(_, found)| !**found) {
            Some((name, _)) => Err(Failure::new(format!("the archive has no member `{name}`"))),
            None => Ok(()),
        }
    }
}
