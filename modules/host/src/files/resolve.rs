//! Follows the links in a path.

use std::path::{Component, Path, PathBuf};

use saltmarsh_model::Failure;

use super::vouch::is_trusted;
use super::{Entry, Files, Kind, not_a_file};
use crate::{Observer, Result};

/// The kernel's own limit.
const MAX_LINKS: u32 = 40;

/// What to do if the last part of a path is a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    Keep,
}

/// A path that a state means to change.
#[derive(Clone, Debug)]
pub struct Located {
    /// Absolute, with no link among its folders.
    pub path: PathBuf,
    pub entry: Option<Entry>,
    /// The folders above it that do not exist, outermost first.
    pub missing_folders: Vec<PathBuf>,
    /// Something that is not a folder, where the path needs one.
    pub obstacle: Option<PathBuf>,
}

impl Located {
    pub fn kind(&self) -> Option<&Kind> {
        self.entry.as_ref().map(|entry| &entry.kind)
    }

    /// Fails if there is something other than a folder.
    pub fn expect_folder(self) -> Result<Self> {
        match self.kind() {
            None | Some(Kind::Folder) => Ok(self),
            Some(other) => {
                let (path, kind) = (self.path.display(), other.describe());
                Err(Failure::new(format!("{path} is {kind}, not a folder")))
            }
        }
    }

    /// Whether there is a regular file. Anything else in its place is an error.
    pub fn is_file(&self) -> Result<bool> {
        match self.kind() {
            None => Ok(false),
            Some(Kind::File) => Ok(true),
            Some(other) => Err(not_a_file(&self.path, other)),
        }
    }
}

impl Observer<'_> {
    /// Resolves a path that is to be changed or copied. It may start with `~` or `~user`.
    ///
    /// Another user's link is followed only to what that user owns. Otherwise anyone could have
    /// root overwrite /etc/shadow, by putting a link to it in place of a managed file of theirs.
    pub fn locate(&self, path: &Path, last: LastLink) -> Result<Located> {
        let files = &self.host.files;
        let path = Walk { files, links: 0, wary: true }.start(&self.absolute(path)?, last)?;
        self.heed_doubts(&path);
        let entry = self.attempt.noting(files.entry(&path)?);
        let (mut missing_folders, mut obstacle) = (Vec::new(), None);
        for folder in path.ancestors().skip(1).take_while(|_| entry.is_none()) {
            if let Some(found) = files.entry(folder)? {
                obstacle = (found.kind != Kind::Folder).then(|| folder.to_owned());
                break;
            }
            missing_folders.insert(0, folder.to_owned());
        }
        Ok(Located { path, entry, missing_folders, obstacle })
    }

    /// Resolves a path that is only looked at.
    pub(crate) fn resolve(&self, path: &Path, last: LastLink) -> Result<PathBuf> {
        self.host.files.resolve(&self.absolute(path)?, last)
    }

    /// Expands `~` and `~user`. Any other relative path is an error.
    pub fn absolute(&self, path: &Path) -> Result<PathBuf> {
        if path.is_absolute() {
            return Ok(path.to_owned());
        }
        let mut parts = path.iter();
        let home = match parts.next().and_then(|first| first.to_str()?.strip_prefix('~')) {
            Some("") => self.own_home()?,
            Some(user) => self.known_user(user)?.home,
            None => {
                return Err(Failure::new(format!("`{}` is not an absolute path", path.display())));
            }
        };
        Ok(home.join(parts.as_path()))
    }
}

impl Files {
    pub fn resolve(&self, path: &Path, last: LastLink) -> Result<PathBuf> {
        Walk { files: self, links: 0, wary: false }.start(path, last)
    }
}

struct Walk<'a> {
    files: &'a Files,
    links: u32,
    wary: bool,
}

impl Walk<'_> {
    fn start(&mut self, path: &Path, last: LastLink) -> Result<PathBuf> {
        self.go(PathBuf::from("/"), path, last)
    }

    fn go(&mut self, mut here: PathBuf, path: &Path, last: LastLink) -> Result<PathBuf> {
        let mut parts = path.components().peekable();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir | Component::Prefix(_) => {}
                Component::RootDir => here = PathBuf::from("/"),
                Component::ParentDir => {
                    if self.files.entry(&here)?.is_none_or(|entry| entry.kind != Kind::Folder) {
                        let message = format!("there is no folder {}", here.display());
                        return Err(Failure::missing(message));
                    }
                    here.pop();
                }
                Component::Normal(name) if last == LastLink::Keep && parts.peek().is_none() => {
                    here.push(name);
                }
                Component::Normal(name) => here = self.step(here.join(name), here)?,
            }
        }
        Ok(here)
    }

    fn step(&mut self, path: PathBuf, folder: PathBuf) -> Result<PathBuf> {
        let Some(Entry { kind: Kind::Link(target), uid, .. }) = self.files.entry(&path)? else {
            return Ok(path);
        };
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Failure::new(format!("the link {} leads in a circle", path.display())));
        }
        let end = self.go(folder, &target, LastLink::Follow)?;
        if self.wary
            && !is_trusted(uid)
            && self.owner(&end)? != Some(uid)
            && !self.files.is_vouched_for(&path)
        {
            return Err(Failure::new(format!(
                "will not follow the link {}: it belongs to user {uid}, and {} does not; \
                 name the real path, or give the link to root",
                path.display(),
                end.display()
            )));
        }
        Ok(end)
    }

    /// Who owns `path`, or else the folder in which it would be made.
    fn owner(&self, path: &Path) -> Result<Option<u32>> {
        let nearest = path.ancestors().find_map(|above| self.files.entry(above).transpose());
        Ok(nearest.transpose()?.map(|entry| entry.uid))
    }
}
