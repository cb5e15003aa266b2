//! What the roots hold under a folder.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use saltmarsh_model::Diagnostic;
use saltmarsh_model::lossless::{path_to_text, text_to_path};

use super::{Roots, cannot_read};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the folder that was listed. Bytes that are not UTF-8 are escaped without loss.
    pub path: String,
    pub is_folder: bool,
    pub mode: u32,
    /// A symbolic link's target as written. If that is within the roots, the other fields describe
    /// it, and a linked folder's contents are listed too.
    pub link: Option<String>,
}

struct Walk<'a> {
    roots: &'a Roots,
    /// The first root to have a path wins.
    entries: BTreeMap<String, Entry>,
    /// The folders being walked, so that a link to one of them is not followed forever.
    ancestors: Vec<PathBuf>,
    problems: Vec<Diagnostic>,
}

impl Roots {
    /// Everything under `folder` in any root, parents first. `None` if no root has that folder.
    pub fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, Diagnostic> {
        let (entries, problems) = self.walk(folder);
        problems.into_iter().next().map_or(Ok(entries), Err)
    }

    /// All that can be read: one unreadable folder should not hide the rest of a tree.
    pub fn everything(&self) -> &[Entry] {
        self.everything.get_or_init(|| {
            let (entries, problems) = self.walk("");
            problems.into_iter().for_each(|problem| self.pass_over(problem));
            entries.unwrap_or_default()
        })
    }

    pub fn sls_names(&self) -> &[String] {
        self.sls_names.get_or_init(|| {
            let files = self.everything().iter().filter(|entry| !entry.is_folder);
            let mut names: Vec<_> = files
                .filter_map(|entry| entry.path.strip_suffix(".sls"))
                .filter(|stem| !stem.contains('.'))
                .map(|stem| stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
                .collect();
            names.sort();
            names.dedup();
            names
        })
    }

    fn walk(&self, folder: &str) -> (Option<Vec<Entry>>, Vec<Diagnostic>) {
        let mut walk =
            Walk { roots: self, entries: BTreeMap::new(), ancestors: vec![], problems: vec![] };
        let mut exists = false;
        for root in &self.folders {
            match self.resolve(&root.given.join(text_to_path(folder))) {
                Ok(Some(start)) if start.is_dir() => {
                    exists = true;
                    walk.descend(start, "");
                }
                Ok(_) => {}
                Err(problem) => walk.problems.push(problem),
            }
        }
        for (name, _) in self.shipped {
            if let Ok(below) = Path::new(name).strip_prefix(folder) {
                exists |= walk.add_shipped(below);
            }
        }
        (exists.then(|| walk.entries.into_values().collect()), walk.problems)
    }
}

impl Walk<'_> {
    fn descend(&mut self, folder: PathBuf, prefix: &str) {
        if self.ancestors.contains(&folder) {
            return;
        }
        self.ancestors.push(folder.clone());
        let visited = folder.read_dir().and_then(|mut children| {
            children.try_for_each(|child| self.visit(&child?.path(), prefix))
        });
        self.problems.extend(visited.err().map(|error| cannot_read(&folder, &error)));
        self.ancestors.pop();
    }

    fn visit(&mut self, child: &Path, prefix: &str) -> std::io::Result<()> {
        let name = path_to_text(child.file_name().unwrap_or_default());
        let link = child.read_link().ok().map(path_to_text);
        let followed = link.as_ref().and_then(|_| self.roots.resolve(child).ok().flatten());
        let target = followed.unwrap_or_else(|| child.to_owned());
        let metadata = target.symlink_metadata()?;
        let (is_folder, mode) = (metadata.is_dir(), metadata.permissions().mode() & 0o7777);
        let path = format!("{prefix}{name}");
        if is_folder {
            self.descend(target, &format!("{path}/"));
        }
        if is_folder || metadata.is_file() || link.is_some() {
            self.entries.entry(path.clone()).or_insert(Entry { path, is_folder, mode, link });
        }
        Ok(())
    }

    /// False if `file` is the listed path itself, which is then no folder.
    fn add_shipped(&mut self, file: &Path) -> bool {
        let paths = file.ancestors().filter_map(Path::to_str).filter(|path| !path.is_empty());
        for (level, path) in paths.enumerate() {
            let (is_folder, mode) = if level == 0 { (false, 0o644) } else { (true, 0o755) };
            let entry = Entry { path: path.to_owned(), is_folder, mode, link: None };
            self.entries.entry(path.to_owned()).or_insert(entry);
        }
        !file.as_os_str().is_empty()
    }
}
