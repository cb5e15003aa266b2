//! The things that a ledger lists, and how each stands now.

use std::fmt;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Kind, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Digest, lossless};
use serde::{Deserialize, Serialize};

use crate::cron;
use crate::ssh_key::PublicKey;

pub const FOLDER: &str = "folder";

/// It is stored, so no variant or field may go. They are in the order of their removal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thing {
    /// That it is enabled.
    Service(String),
    /// By the digest of its identifier, which may be a command with a secret in it.
    Job {
        user: String,
        digest: String,
    },
    Key {
        user: String,
        #[serde(with = "lossless::path")]
        file: PathBuf,
        key: String,
    },
    /// Resolved.
    Path(#[serde(with = "lossless::path")] PathBuf),
    User(String),
    Group(String),
}

pub fn digest(text: &str) -> String {
    Digest::of(text).to_string()
}

pub fn keys_in(contents: &[u8]) -> Vec<PublicKey> {
    String::from_utf8_lossy(contents).lines().filter_map(PublicKey::parse).collect()
}

impl Thing {
    pub fn service(name: &str) -> Self {
        Self::Service(name.strip_suffix(".service").unwrap_or(name).into())
    }

    pub fn job(user: &str, identifier: &str) -> Self {
        Self::Job { user: user.into(), digest: digest(identifier) }
    }

    /// Its fingerprint, if it is there.
    pub fn look(&self, host: &Observer<'_>) -> Result<Option<String>> {
        Ok(match self {
            Self::Service(name) => {
                (host.service(name)?.is_enabled() == Some(true)).then(|| "enabled".into())
            }
            Self::Job { user, digest: own } => {
                let jobs = cron::jobs(user, host)?;
                jobs.iter()
                    .find(|(identifier, _)| digest(identifier) == *own)
                    .map(|it| digest(&it.1))
            }
            Self::Key { file, key, .. } if kind(file, host)? == Some(Kind::File) => {
                let keys = keys_in(&host.read_located(file)?);
                let found = keys.iter().find(|it| it.key == *key);
                found.map(|it| digest(&format!("{} {}", it.without_comment(), it.comment)))
            }
            Self::Key { .. } => None,
            Self::Path(path) => match kind(path, host)? {
                Some(Kind::File) => Some(format!("file {}", host.contents_of(path)?.blob().digest)),
                Some(Kind::Folder) => Some(FOLDER.into()),
                Some(Kind::Link(target)) => {
                    Some(format!("link {}", lossless::path_to_text(target)))
                }
                Some(Kind::Special(_)) => Some("special".into()),
                None => None,
            },
            // Not its shell or its name, which the user could change in order to stay.
            Self::User(name) => {
                host.user(name)?.map(|it| format!("{} {}", it.uid, it.home.display()))
            }
            Self::Group(name) => {
                host.group(name)?.map(|it| format!("{} {}", it.gid, it.members.join(" ")))
            }
        })
    }

    /// A group may have lost members, as when they were removed.
    pub fn is_unedited(&self, noted: &str, now: &str) -> bool {
        let Self::Group(_) = self else { return noted == now };
        now.split_whitespace().all(|word| noted.split_whitespace().any(|it| it == word))
    }
}

/// A path that now leads through a link is not the one that was made.
pub fn kind(path: &Path, host: &Observer<'_>) -> Result<Option<Kind>> {
    for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
        if host.entry(folder, LastLink::Keep)?.is_none_or(|it| it.kind != Kind::Folder) {
            return Ok(None);
        }
    }
    Ok(host.entry(path, LastLink::Keep)?.map(|entry| entry.kind))
}

impl fmt::Display for Thing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => write!(out, "service {name}"),
            Self::Job { user, digest } => write!(out, "cron job {digest:.8} of {user}"),
            Self::Key { user, key, .. } => {
                let end = key.get(key.len().saturating_sub(12)..).unwrap_or(key);
                write!(out, "key …{end} of {user}")
            }
            Self::Path(path) => write!(out, "{}", lossless::path_to_text(path)),
            Self::User(name) => write!(out, "user {name}"),
            Self::Group(name) => write!(out, "group {name}"),
        }
    }
}
