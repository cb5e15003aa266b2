//! The functions of `file.*` that tell of a file's owner, mode, times and kind.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use saltmarsh_model::{Map, Value, arguments};

use super::declare::{functions, is_set};
use super::file::{Hash, absent, get_hash};
use crate::files::{Entry, Kind, LastLink};
use crate::{Observer, Result};

functions! {
    /// A file's mode as four octal digits.
    "file.get_mode": get_mode(&["path", "follow_symlinks"]), ReadsHost(|_| "0644");
    /// The name of a file's owner, or the number if it has no name.
    "file.get_user": get_user(&["path", "follow_symlinks"]), ReadsHost(|_| "");
    /// The name of a file's group, or the number if it has no name.
    "file.get_group": get_group(&["path", "follow_symlinks"]), ReadsHost(|_| "");
    /// A file's type, size, mode, owner and times. With `hash_type`, its hash too, as `sum`.
    "file.stats": stats(&["path", "hash_type", "follow_symlinks"]), ReadsHost(some_stats);
}

arguments! {
    pub(super) struct Followed {
        path: PathBuf,
        follow_symlinks: bool = true,
    }
}

impl Followed {
    fn last(&self) -> LastLink {
        if self.follow_symlinks { LastLink::Follow } else { LastLink::Keep }
    }

    /// A link that leads nowhere stands for itself.
    pub fn entry(&self, host: &Observer<'_>) -> Result<Entry> {
        match host.entry(&self.path, self.last())? {
            Some(entry) => Ok(entry),
            None => host.entry(&self.path, LastLink::Keep)?.ok_or_else(|| absent(&self.path)),
        }
    }
}

fn get_mode(call: Followed, host: &Observer<'_>) -> Result<String> {
    Ok(format!("{:04o}", call.entry(host)?.mode))
}

fn get_user(call: Followed, host: &Observer<'_>) -> Result<Value> {
    user_of(&call.entry(host)?, host)
}

fn get_group(call: Followed, host: &Observer<'_>) -> Result<Value> {
    group_of(&call.entry(host)?, host)
}

pub(super) fn user_of(entry: &Entry, host: &Observer<'_>) -> Result<Value> {
    Ok(host.user(&entry.uid.to_string())?.map_or(entry.uid.into(), |user| user.name.into()))
}

pub(super) fn group_of(entry: &Entry, host: &Observer<'_>) -> Result<Value> {
    Ok(host.group(&entry.gid.to_string())?.map_or(entry.gid.into(), |group| group.name.into()))
}

/// Salt's word for a kind of file, and `find`'s letter.
pub(super) fn type_names(kind: &Kind) -> (&'static str, char) {
    match kind {
        Kind::File => ("file", 'f'),
        Kind::Folder => ("dir", 'd'),
        Kind::Link(_) => ("link", 'l'),
        Kind::Special(name) if name.contains("FIFO") => ("pipe", 'p'),
        Kind::Special(name) if name.contains("socket") => ("socket", 's'),
        Kind::Special(_) => ("char", 'c'),
    }
}

arguments! {
    pub(super) struct Stats {
        file: Followed,
        hash_type: Option<String>,
    }
}

fn stats(Stats { file, hash_type }: Stats, host: &Observer<'_>) -> Result<Map> {
    let entry = file.entry(host)?;
    let target = host.resolve(&file.path, file.last())?;
    // A file that a dry run has only planned is not on the disk.
    let on_disk = target.symlink_metadata().ok();
    let is_block = on_disk.as_ref().is_some_and(|it| it.file_type().is_block_device());
    let kind = if is_block { "block" } else { type_names(&entry.kind).0 };
    let (inode, changed) = on_disk.map_or((0, entry.modified), |it| (it.ino(), it.ctime()));
    let mut stats = Map::new()
        .with("inode", inode)
        .with("uid", entry.uid)
        .with("gid", entry.gid)
        .with("group", group_of(&entry, host)?)
        .with("user", user_of(&entry, host)?)
        .with("atime", entry.accessed as f64)
        .with("mtime", entry.modified as f64)
        .with("ctime", changed as f64)
        .with("size", entry.size)
        .with("mode", format!("{:04o}", entry.mode));
    if let Some(form) = hash_type {
        stats.set("sum", get_hash(Hash { path: file.path, form }, host)?);
    }
    Ok(stats.with("type", kind).with("target", target.display().to_string()))
}

fn some_stats(given: &Map) -> Map {
    let mut stats = Map::new().with("mode", "0644").with("type", "file");
    ["inode", "uid", "gid", "size"].into_iter().for_each(|key| stats.set(key, 0));
    ["atime", "mtime", "ctime"].into_iter().for_each(|key| stats.set(key, 0.0));
    let sum = is_set(given, "hash_type").then_some("sum");
    ["user", "group", "target"].into_iter().chain(sum).for_each(|key| stats.set(key, ""));
    stats
}
