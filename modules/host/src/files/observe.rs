//! Questions about files.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use saltmarsh_model::{Blob, Failure, FailureKind, wildcard};

use super::overlay::{Backing, Node, rebase};
use super::place::Place;
use super::{Access, Contents, Entry, FileAction, Kind, LastLink, Owner, cannot, not_a_file};
use crate::{Observer, Result};

/// The largest file that is read into memory.
const READ_LIMIT: u64 = 64 << 20;

impl Observer<'_> {
    pub fn entry(&self, path: &Path, last: LastLink) -> Result<Option<Entry>> {
        Ok(self.node(path, last)?.map(|node| node.entry))
    }

    /// A link that leads nowhere does not count.
    pub fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.entry(path, LastLink::Follow)?.is_some())
    }

    /// Whether `path` is a regular file with these contents.
    pub fn holds(&self, path: &Path, blob: Blob) -> bool {
        let Ok(Some(node)) = self.node(path, LastLink::Follow) else { return false };
        node.entry.kind == Kind::File
            && node.entry.size == blob.size
            && hash(path, &node) == Ok(blob)
    }

    /// The file at a located path, to be copied.
    pub fn contents_of(&self, path: &Path) -> Result<Contents> {
        Ok(Contents::File(path.to_owned(), hash(path, &self.file_node(path)?)?))
    }

    pub fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let node = self.node(path, LastLink::Follow)?;
        node.map(|node| self.read_node(path, &node)).transpose()
    }

    /// Reads the file at a located path, which must not have become a link since.
    pub fn read_located(&self, path: &Path) -> Result<Vec<u8>> {
        self.read_node(path, &self.file_node(path)?)
    }

    pub fn read(&self, contents: &Contents) -> Result<Vec<u8>> {
        if contents.size() > READ_LIMIT {
            return Err(too_large("the source"));
        }
        let mut bytes = Vec::new();
        self.stream(contents, &mut bytes)?;
        Ok(bytes)
    }

    pub fn stream(&self, contents: &Contents, sink: &mut dyn Write) -> Result<()> {
        let Contents::File(path, blob) = contents else {
            return contents.copy_to(sink, self.attempt);
        };
        match self.file_node(path)?.backing {
            Backing::Disk(on_disk) => Contents::File(on_disk, *blob).copy_to(sink, self.attempt),
            Backing::Planned(planned) => planned.copy_to(sink, self.attempt),
            Backing::Nothing => Err(unforeseen(path)),
        }
    }

    /// The contents as a file to seek in, if they are on the disk.
    pub(crate) fn open(&self, contents: &Contents) -> Result<Option<File>> {
        let Contents::File(path, _) = contents else { return Ok(None) };
        let Backing::Disk(on_disk) = self.file_node(path)?.backing else { return Ok(None) };
        Place::of(&on_disk)?.open_file().map(Some)
    }

    /// The paths that match, sorted. As in a shell, a wildcard does not match a leading dot.
    pub fn glob(&self, pattern: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let mut found = vec![PathBuf::new()];
        for part in pattern.as_ref() {
            let Some(pattern) = part.to_str().filter(|part| wildcard::is_pattern(part)) else {
                found.iter_mut().for_each(|path| path.push(part));
                continue;
            };
            for folder in std::mem::take(&mut found) {
                for name in self.names_in(&folder)? {
                    let text = name.to_string_lossy();
                    let hidden = text.starts_with('.') && !pattern.starts_with('.');
                    if !hidden && wildcard::matches(pattern, &text) {
                        found.push(folder.join(name));
                    }
                }
            }
        }
        let present = |path: PathBuf| Ok(self.entry(&path, LastLink::Keep)?.map(|_| path));
        found.into_iter().map(present).filter_map(Result::transpose).collect()
    }

    /// Everything below a located folder, parents first, at most `depth` levels down. Links are
    /// not followed.
    pub fn walk(&self, folder: &Path, depth: Option<usize>) -> Result<Vec<(PathBuf, Entry)>> {
        // What is done to a whole folder also rests on what the folder lacks.
        self.attempt.note_absence();
        self.heed_doubts_below(folder);
        let mut found = Vec::new();
        let mut pending = vec![(folder.to_owned(), 1)];
        while let Some((folder, level)) = pending.pop() {
            self.attempt.check()?;
            for name in self.host.files.names(&folder)? {
                let path = folder.join(name);
                let Some(entry) = self.host.files.entry(&path)? else { continue };
                if entry.kind == Kind::Folder && depth.is_none_or(|depth| level < depth) {
                    pending.push((path.clone(), level + 1));
                }
                found.push((path, entry));
            }
        }
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(found)
    }

    /// The actions that copy a located file, link or tree to a free path. The copies get the
    /// `owner` given, or else the originals' owners and extended attributes.
    pub fn plan_copy(
        &self,
        from: &Path,
        to: &Path,
        owner: Option<&Access>,
    ) -> Result<Vec<FileAction>> {
        let top = self.host.files.entry(from)?.ok_or_else(|| absent(from))?;
        let below = if top.kind == Kind::Folder { self.walk(from, None)? } else { Vec::new() };
        let copy = |(original, entry): (PathBuf, Entry)| {
            let path = rebase(&original, from, to);
            let (user, group) = (Some(Owner::numeric(entry.uid)), Some(Owner::numeric(entry.gid)));
            let access = match owner {
                Some(owner) if entry.kind == Kind::Folder => owner.with_mode(Some(entry.mode)),
                Some(owner) => owner.with_mode(Some(entry.mode & !0o6000)),
                None => Access { user, group, mode: Some(entry.mode) },
            };
            Ok(match entry.kind {
                Kind::Folder => FileAction::MakeFolder { path, access },
                Kind::Link(target) => FileAction::Link { path, target, access },
                Kind::File | Kind::Special(_) => {
                    let contents = self.contents_of(&original)?;
                    let like = owner.is_none().then_some(original);
                    FileAction::Write { path, contents, access, like }
                }
            })
        };
        std::iter::once((from.to_owned(), top)).chain(below).map(copy).collect()
    }

    fn names_in(&self, folder: &Path) -> Result<Vec<std::ffi::OsString>> {
        if self.entry(folder, LastLink::Follow)?.is_none_or(|entry| entry.kind != Kind::Folder) {
            return Ok(Vec::new());
        }
        Ok(Vec::from_iter(self.host.files.names(&self.resolve(folder, LastLink::Follow)?)?))
    }

    fn node(&self, path: &Path, last: LastLink) -> Result<Option<Node>> {
        let node = match self.resolve(path, last) {
            Err(failure) if failure.kind == FailureKind::Missing => None,
            resolved => {
                let resolved = resolved?;
                let node = self.host.files.node(&resolved)?;
                // Many commands name a folder, and few of them remove it.
                if node.as_ref().is_none_or(|node| node.entry.kind != Kind::Folder) {
                    self.heed_doubts(&resolved);
                }
                node
            }
        };
        Ok(self.attempt.noting(node))
    }

    fn file_node(&self, resolved: &Path) -> Result<Node> {
        match self.host.files.node(resolved)? {
            Some(node) if node.entry.kind == Kind::File => Ok(node),
            Some(node) => Err(not_a_file(resolved, &node.entry.kind)),
            None => Err(absent(resolved)),
        }
    }

    fn read_node(&self, path: &Path, node: &Node) -> Result<Vec<u8>> {
        if node.entry.kind != Kind::File {
            return Err(not_a_file(path, &node.entry.kind));
        }
        match &node.backing {
            Backing::Disk(on_disk) => {
                let mut bytes = Vec::new();
                if node.entry.size <= READ_LIMIT {
                    let mut file = Place::of(on_disk)?.open_file()?.take(READ_LIMIT + 1);
                    file.read_to_end(&mut bytes).map_err(cannot("read", path))?;
                }
                if node.entry.size.max(bytes.len() as u64) > READ_LIMIT {
                    return Err(too_large(&path.to_string_lossy()));
                }
                Ok(bytes)
            }
            Backing::Planned(contents) => self.read(contents),
            Backing::Nothing => Err(unforeseen(path)),
        }
    }
}

fn hash(path: &Path, node: &Node) -> Result<Blob> {
    match &node.backing {
        Backing::Disk(on_disk) => {
            Blob::of_reader(Place::of(on_disk)?.open_file()?).map_err(cannot("read", path))
        }
        Backing::Planned(contents) => Ok(contents.blob()),
        Backing::Nothing => Err(unforeseen(path)),
    }
}

fn absent(path: &Path) -> Failure {
    Failure::missing(format!("{} does not exist", path.display()))
}

fn unforeseen(path: &Path) -> Failure {
    Failure::missing(format!("the contents of {} are not known yet", path.display()))
}

fn too_large(what: &str) -> Failure {
    Failure::new(format!("{what} is larger than {} MiB, too large to read whole", READ_LIMIT >> 20))
}
