//! Tar and zip archives.

mod choice;
mod extract;
mod padded;
mod read;
mod sparse;

use std::collections::{BTreeMap, HashSet};
use std::io::{Cursor, Read, Seek};
use std::path::{Component, PathBuf};

use saltmarsh_model::{Failure, lossless};
use serde::{Deserialize, Serialize};

pub use choice::Choice;
pub use extract::Extraction;

use crate::files::{Contents, LastLink};
use crate::{Observer, Result};

const MAX_MEMBERS: usize = 500_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Relative, and never leading upwards.
    #[serde(with = "lossless::path")]
    pub path: PathBuf,
    pub kind: MemberKind,
    /// Without set-id bits. Some zip files have none.
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberKind {
    File,
    Folder,
    Link(#[serde(with = "lossless::path")] PathBuf),
    /// Another name for the member at this path.
    HardLink(#[serde(with = "lossless::path")] PathBuf),
}

impl Member {
    /// A link to a folder will do where the archive has a folder.
    pub fn last_link(&self) -> LastLink {
        if self.kind == MemberKind::Folder { LastLink::Follow } else { LastLink::Keep }
    }
}

/// What an archive holds, with the folders that it only implies, parents first. The first `strip`
/// parts of each path are left out.
pub fn list(archive: impl Read + Seek, strip: usize) -> Result<Vec<Member>> {
    list_chosen(archive, strip, &Choice::default())
}

/// As [`list`], for some of the members.
pub fn list_chosen(
    mut archive: impl Read + Seek,
    strip: usize,
    choice: &Choice,
) -> Result<Vec<Member>> {
    list_from(&mut archive, strip, choice, &|| Ok(()))
}

impl Observer<'_> {
    /// As [`list`], for an archive on the host, and the attempt's [`Choice`].
    pub fn list_archive(&self, archive: &Contents, strip: usize) -> Result<Vec<Member>> {
        let choice = self.attempt.option();
        match self.open(archive)? {
            Some(mut file) => list_from(&mut file, strip, &choice, &|| self.attempt.check()),
            None => list_chosen(Cursor::new(self.read(archive)?), strip, &choice),
        }
    }
}

fn list_from(
    archive: &mut dyn read::Input,
    strip: usize,
    choice: &Choice,
    check: &dyn Fn() -> Result<()>,
) -> Result<Vec<Member>> {
    let mut members = BTreeMap::new();
    let mut exits = HashSet::new();
    read::visit(archive, strip, choice, &mut |member, _, _| {
        check()?;
        if members.len() >= MAX_MEMBERS {
            return Err(Failure::new(format!("the archive has over {MAX_MEMBERS} members")));
        }
        for path in member.path.ancestors().skip(1).filter(|path| path.parent().is_some()) {
            if exits.contains(path) {
                return Err(leads_outside(&member.path));
            }
            let implied = || Member { path: path.into(), kind: MemberKind::Folder, mode: None };
            members.entry(path.to_owned()).or_insert_with(implied);
        }
        if let MemberKind::Link(target) = &member.kind
            && (target.is_absolute() || target.components().any(|it| it == Component::ParentDir))
        {
            exits.insert(member.path.clone());
        }
        members.insert(member.path.clone(), member);
        Ok(())
    })?;
    Ok(members.into_values().collect())
}

fn leads_outside(path: &std::path::Path) -> Failure {
    let path = path.display();
    Failure::new(format!("the archive's member `{path}` could lead outside the target folder"))
}
