//! The file system as the planned actions would leave it. In a real run nothing is planned, and
//! every question goes to the disk. All paths here are resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::ops::Bound;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::process::{getegid, geteuid};

use super::attributes::umask;
use super::{Access, Contents, Entry, FileAction, Kind, cannot};
use crate::Result;
use crate::cache::lock;

const SET_GROUP_ID: u32 = 0o2000;

#[derive(Default)]
pub(crate) struct Files {
    /// `None` where something is planned to be removed.
    planned: Mutex<BTreeMap<PathBuf, Option<Node>>>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub entry: Entry,
    pub backing: Backing,
}

/// Where a file's bytes or a folder's entries are to be found.
#[derive(Clone)]
pub(super) enum Backing {
    Disk(PathBuf),
    Planned(Arc<Contents>),
    /// A new folder or link, or a file whose bytes cannot be foreseen.
    Nothing,
}

impl Files {
    pub(super) fn node(&self, path: &Path) -> Result<Option<Node>> {
        let nearest = {
            let planned = lock(&self.planned);
            path.ancestors().find_map(|above| Some((above, planned.get(above)?.clone())))
        };
        let on_disk = match nearest {
            None => path.to_owned(),
            Some((above, node)) if above == path => return Ok(node),
            Some((above, Some(Node { backing: Backing::Disk(folder), .. }))) => {
                rebase(path, above, &folder)
            }
            Some(_) => return Ok(None),
        };
        Ok(read_entry(&on_disk)?.map(|entry| Node { entry, backing: Backing::Disk(on_disk) }))
    }

    pub fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        Ok(self.node(path)?.map(|node| node.entry))
    }

    /// Whether no planned action has touched `path`, or put something else above it.
    pub(super) fn is_as_on_disk(&self, path: &Path) -> bool {
        let planned = lock(&self.planned);
        match path.ancestors().find_map(|above| Some((above, planned.get(above)?))) {
            None => true,
            Some((above, Some(Node { backing: Backing::Disk(folder), .. }))) => {
                above != path && above == folder
            }
            Some(_) => false,
        }
    }

    /// The names in a folder, sorted.
    pub(super) fn names(&self, folder: &Path) -> Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        if let Some(Node { backing: Backing::Disk(on_disk), .. }) = self.node(folder)? {
            for item in fs::read_dir(on_disk).map_err(cannot("list", folder))? {
                names.insert(item.map_err(cannot("list", folder))?.file_name());
            }
        }
        for (path, node) in self.planned_below(folder) {
            match path.file_name().filter(|_| path.parent() == Some(folder)) {
                Some(name) if node.is_some() => names.insert(name.to_owned()),
                Some(name) => names.remove(name),
                None => false,
            };
        }
        Ok(names)
    }

    pub fn forecast(&self, action: &FileAction) -> Result<()> {
        match action {
            FileAction::Write { path, contents, access, like } => {
                let model = self.entry(like.as_ref().unwrap_or(path))?;
                let entry = match model.filter(|model| model.kind == Kind::File) {
                    Some(model) => access.applied_to(model),
                    None => self.new_entry(path, Kind::File, access)?,
                };
                let backing = match contents {
                    Contents::File(source, _) => {
                        self.node(source)?.map_or(Backing::Nothing, |node| node.backing)
                    }
                    held => Backing::Planned(Arc::new(held.clone())),
                };
                let entry = Entry { size: contents.size(), ..entry };
                self.replace(path, Some(Node { entry, backing }));
            }
            FileAction::MakeFolder { path, access } => self.create(path, Kind::Folder, access)?,
            FileAction::Link { path, target, access } => {
                self.create(path, Kind::Link(target.clone()), access)?;
            }
            FileAction::SetAccess { path, access } => {
                self.amend(path, |entry| access.applied_to(entry))?;
            }
            FileAction::SetTimes { path, accessed, modified } => {
                self.amend(path, |entry| Entry {
                    accessed: accessed.unwrap_or(entry.accessed),
                    modified: modified.unwrap_or(entry.modified),
                    ..entry
                })?;
            }
            FileAction::Rename { from, path } => {
                let (moved, below) = (self.node(from)?, self.planned_below(from));
                self.replace(from, None);
                self.replace(path, moved);
                let below = below.into_iter().map(|(old, node)| (rebase(&old, from, path), node));
                lock(&self.planned).extend(below);
            }
            FileAction::Remove { path } => self.replace(path, None),
        }
        Ok(())
    }

    /// Plans a copy of all that is in the folder `from`, in the folder `to` and for `owner`.
    pub fn forecast_copy(&self, from: &Path, to: &Path, owner: &Access) -> Result<()> {
        for name in self.names(from)? {
            let (from, to) = (from.join(&name), to.join(&name));
            let Some(Node { entry, backing }) = self.node(&from)? else { continue };
            let is_folder = entry.kind == Kind::Folder;
            let backing = if is_folder { Backing::Nothing } else { backing };
            self.replace(&to, Some(Node { entry: owner.applied_to(entry), backing }));
            if is_folder {
                self.forecast_copy(&from, &to, owner)?;
            }
        }
        Ok(())
    }

    /// Plans something new, of which only the kind and the access are known.
    pub fn create(&self, path: &Path, kind: Kind, access: &Access) -> Result<()> {
        let entry = self.new_entry(path, kind, access)?;
        self.replace(path, Some(Node { entry, backing: Backing::Nothing }));
        Ok(())
    }

    fn new_entry(&self, path: &Path, kind: Kind, access: &Access) -> Result<Entry> {
        let folder = self.entry(path.parent().unwrap_or(path))?;
        let group = folder.filter(|folder| folder.mode & SET_GROUP_ID != 0).map(|it| it.gid);
        let mode = match kind {
            Kind::Folder if group.is_some() => 0o777 & !umask() | SET_GROUP_ID,
            Kind::Folder => 0o777 & !umask(),
            _ => 0o666 & !umask(),
        };
        let (uid, gid) = (geteuid().as_raw(), group.unwrap_or(getegid().as_raw()));
        Ok(access.applied_to(Entry { kind, mode, uid, gid, size: 0, accessed: 0, modified: 0 }))
    }

    fn amend(&self, path: &Path, change: impl FnOnce(Entry) -> Entry) -> Result<()> {
        let node = self.node(path)?.map(|node| Node { entry: change(node.entry), ..node });
        lock(&self.planned).insert(path.to_owned(), node);
        Ok(())
    }

    fn replace(&self, path: &Path, node: Option<Node>) {
        let below = self.planned_below(path);
        let mut planned = lock(&self.planned);
        for (path, _) in below {
            planned.remove(&path);
        }
        planned.insert(path.to_owned(), node);
    }

    fn planned_below(&self, folder: &Path) -> Vec<(PathBuf, Option<Node>)> {
        lock(&self.planned)
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
            .take_while(|(path, _)| path.starts_with(folder))
            .map(|(path, node)| (path.clone(), node.clone()))
            .collect()
    }
}

/// Where `path`, which is `old` or lies below it, would be if `old` were at `new`.
pub(super) fn rebase(path: &Path, old: &Path, new: &Path) -> PathBuf {
    new.components().chain(path.components().skip(old.components().count())).collect()
}

fn read_entry(path: &Path) -> Result<Option<Entry>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        other => other.map_err(cannot("look at", path))?,
    };
    let kind = match metadata.file_type() {
        it if it.is_symlink() => Kind::Link(fs::read_link(path).map_err(cannot("read", path))?),
        it if it.is_file() => Kind::File,
        it if it.is_dir() => Kind::Folder,
        it if it.is_fifo() => Kind::Special("a FIFO"),
        it if it.is_socket() => Kind::Special("a socket"),
        _ => Kind::Special("a device"),
    };
    Ok(Some(Entry::new(kind, &metadata)))
}

impl Entry {
    pub(super) fn new(kind: Kind, metadata: &fs::Metadata) -> Self {
        Self {
            kind,
            mode: metadata.mode() & 0o7777,
            uid: metadata.uid(),
            gid: metadata.gid(),
            size: metadata.size(),
            accessed: metadata.atime(),
            modified: metadata.mtime(),
        }
    }
}
