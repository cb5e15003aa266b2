//! Which archives are unpacked in a folder, for `source_hash_update`.
//!
//! The record has a line for each: its hash, and a short hash of each of its files' paths. An
//! archive takes the place of those whose files it overwrites, unless this run declares them too.

use std::collections::HashSet;
use std::path::Path;

use saltmarsh_host_modules::archive::{Member, MemberKind};
use saltmarsh_host_modules::files::{Access, Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::Digest;

use crate::changes::shown;
use crate::editing::{Showing, Update};

/// The record as it is to be. Its contents change unless it lists `archive` already.
pub fn observe(
    folder: &Path,
    archive: &Contents,
    members: &[Member],
    host: &Observer<'_>,
) -> Result<Update> {
    let path = host.state_folder()?.join("archives").join(Digest::of(shown(folder)).to_string());
    let old = String::from_utf8_lossy(&host.read_file(&path)?.unwrap_or_default()).into_owned();
    let hash = archive.blob().digest.to_string();
    let declared = |hash: &str| format!("archive {hash} in {}", folder.display());
    host.declare(declared(&hash));
    let new = updated(&old, &hash, members, |other| host.is_declared(&declared(other)));
    let contents = Some(Contents::Bytes(new.into()));
    Update::observe(
        host.locate(&path, LastLink::Keep)?,
        contents,
        Access::default(),
        Showing::Nothing,
        host,
    )
}

fn updated(
    old: &str,
    hash: &str,
    members: &[Member],
    is_declared: impl Fn(&str) -> bool,
) -> String {
    if old.lines().any(|line| line.starts_with(hash)) {
        return old.to_owned();
    }
    let files = members.iter().filter(|member| member.kind != MemberKind::Folder);
    let short =
        |member: &Member| Digest::of(shown(&member.path)).to_string().chars().take(12).collect();
    let files: Vec<String> = files.map(short).collect();
    let overwritten: HashSet<&str> = files.iter().map(String::as_str).collect();
    let stays = |line: &&str| match line.split_once(' ') {
        Some((other, its)) => {
            is_declared(other) || its.split(' ').all(|file| !overwritten.contains(file))
        }
        // A released record lists no files, so any of them may be overwritten.
        None => is_declared(line),
    };
    let own = format!("{hash} {}", files.join(" "));
    old.lines().filter(stays).chain([own.as_str()]).flat_map(|line| [line, "\n"]).collect()
}
