//! Files, folders and links.
//!
//! Links are followed once, when a path is observed. An action holds the resolved path, and is
//! performed without following any link, so whoever owns a folder cannot redirect it in between.

mod attributes;
mod checksum;
mod contents;
pub(crate) mod extended;
pub(crate) mod in_place;
mod label;
mod mode;
mod observe;
mod overlay;
mod perform;
mod place;
mod refusal;
mod replace;
mod resolve;
mod staged;
mod temporary;
#[cfg(test)]
mod tests;
mod vouch;

use std::io;
use std::path::{Path, PathBuf};

use saltmarsh_model::Failure;
use saltmarsh_model::promise::FILE;
use serde::Serialize;

pub use checksum::{Algorithm, Checksum};
pub use contents::Contents;
pub(crate) use label::label_new;
pub use mode::{FileMode, Mode};
pub(crate) use overlay::Files;
pub(crate) use place::Place;
pub(crate) use replace::Draft;
pub use resolve::{LastLink, Located};
pub use staged::StagedCommand;
pub use temporary::remove_leftovers;
pub(crate) use temporary::{TemporaryFile, TemporaryFolder, temporary_folder};

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    /// Permission bits only.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// Seconds since 1970.
    pub accessed: i64,
    pub modified: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link(PathBuf),
    /// A FIFO, socket or device, named with its article.
    Special(&'static str),
}

impl Kind {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::File => "a file",
            Self::Folder => "a folder",
            Self::Link(_) => "a symbolic link",
            Self::Special(name) => name,
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::Link(_))
    }
}

/// A user or a group that owns a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Owner {
    pub name: String,
    /// Not part of an action's goal: a plan can only guess the id of a new account.
    #[serde(skip)]
    pub id: u32,
}

impl Owner {
    pub fn numeric(id: u32) -> Self {
        Self { name: id.to_string(), id }
    }
}

/// Ownership and mode. What is not set is left as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Access {
    pub user: Option<Owner>,
    pub group: Option<Owner>,
    pub mode: Option<u32>,
}

impl Access {
    #[must_use]
    pub fn with_mode(&self, mode: Option<u32>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// The parts that `entry` does not meet. A link has no mode.
    #[must_use]
    pub fn unmet_by(&self, entry: &Entry) -> Self {
        Self {
            user: self.user.clone().filter(|user| user.id != entry.uid),
            group: self.group.clone().filter(|group| group.id != entry.gid),
            mode: self.mode.filter(|mode| *mode != entry.mode && !entry.kind.is_link()),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `entry` with this access. As with `chown`, a new owner does not inherit set-id rights.
    fn applied_to(&self, entry: Entry) -> Entry {
        let uid = self.user.as_ref().map_or(entry.uid, |user| user.id);
        let gid = self.group.as_ref().map_or(entry.gid, |group| group.id);
        let loses_set_id = entry.kind == Kind::File && (uid, gid) != (entry.uid, entry.gid);
        let kept_mode = if loses_set_id { entry.mode & !0o6000 } else { entry.mode };
        Entry { uid, gid, mode: self.mode.unwrap_or(kept_mode), ..entry }
    }
}

/// A change to the file system. Its paths are resolved: see [`crate::Observer::locate`].
#[derive(Clone, Debug, Serialize)]
pub enum FileAction {
    /// Creates or replaces a file: atomically, unless it is bind-mounted or hard-linked.
    Write {
        path: PathBuf,
        contents: Contents,
        access: Access,
        /// The file that lends the owner, mode and extended attributes that `access` does not
        /// set. Without one, it is the file that is replaced.
        like: Option<PathBuf>,
    },
    MakeFolder {
        path: PathBuf,
        access: Access,
    },
    /// Creates a symbolic link, or atomically replaces anything but a folder with one.
    Link {
        path: PathBuf,
        target: PathBuf,
        access: Access,
    },
    SetAccess {
        path: PathBuf,
        access: Access,
    },
    /// In seconds since 1970; `None` is now.
    SetTimes {
        path: PathBuf,
        accessed: Option<i64>,
        modified: Option<i64>,
    },
    Rename {
        from: PathBuf,
        path: PathBuf,
    },
    /// Removes a folder with all that is in it, or anything else.
    Remove {
        path: PathBuf,
    },
}

impl FileAction {
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Write { path, .. }
            | Self::MakeFolder { path, .. }
            | Self::Link { path, .. }
            | Self::SetAccess { path, .. }
            | Self::SetTimes { path, .. }
            | Self::Rename { path, .. }
            | Self::Remove { path } => path,
        }
    }

    pub(crate) fn describe(&self) -> (String, &'static str) {
        let verb = match self {
            Self::Write { .. } => "write",
            Self::MakeFolder { .. } => "create",
            Self::Link { .. } => "link",
            Self::SetAccess { .. } => "set access of",
            Self::SetTimes { .. } => "touch",
            Self::Rename { .. } => "move to",
            Self::Remove { .. } => "remove",
        };
        (format!("{FILE}{}", self.path().display()), verb)
    }
}

/// For `map_err`: "cannot `verb` `path`: cause".
pub(crate) fn cannot<E: Into<io::Error>>(verb: &str, path: &Path) -> impl Fn(E) -> Failure {
    move |error| Failure::io(format_args!("cannot {verb} {}", path.display()), &error.into())
}

pub(crate) fn not_a_file(path: &Path, kind: &Kind) -> Failure {
    Failure::new(format!("{} is {}, not a regular file", path.display(), kind.describe()))
}
