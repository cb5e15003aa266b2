//! Unpacks an archive, and never outside its target.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, linkat};
use saltmarsh_model::promise::FILE;
use serde::Serialize;

use super::{Member, MemberKind, leads_outside, read};
use crate::files::{
    Access, Contents, Draft, FileAction, Files, Kind, LastLink, Located, Place, cannot, in_place,
    label_new,
};
use crate::{Observer, Result};

/// How much of a member is written between looks at the deadline.
const PIECE: u64 = 4 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Extraction {
    pub archive: Contents,
    /// A resolved folder that exists.
    pub into: PathBuf,
    /// How many leading parts of each path are left out.
    pub strip: usize,
    /// Who owns what is unpacked.
    pub owner: Access,
    /// The archive's listing. It follows from `archive`, so it is no part of the goal.
    #[serde(skip)]
    pub members: Vec<Member>,
}

impl Extraction {
    pub(crate) fn describe(&self) -> (String, &'static str) {
        (format!("{FILE}{}", self.into.display()), "extract into")
    }

    pub(crate) fn forecast(&self, files: &Files) -> Result<()> {
        for member in &self.members {
            let path = files.resolve(&self.into.join(&member.path), member.last_link())?;
            let kind = match &member.kind {
                MemberKind::Folder if files.entry(&path)?.is_some() => {
                    let access = Access::default().with_mode(member.mode);
                    files.forecast(&FileAction::SetAccess { path, access })?;
                    continue;
                }
                MemberKind::Folder => Kind::Folder,
                MemberKind::Link(target) => Kind::Link(target.clone()),
                MemberKind::File | MemberKind::HardLink(_) => Kind::File,
            };
            files.create(&path, kind, &self.owner.with_mode(member.mode))?;
        }
        Ok(())
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        // A private copy whose hash is checked, so that nothing is unpacked from a damaged one.
        let spool_path = self.into.join("archive");
        let spool_place = Place::of(&spool_path)?;
        let mut spool = Draft::new(&spool_place)?;
        spool.fill(|file| host.stream(&self.archive, file))?;
        let (mut folders, mut made) = (Vec::new(), Vec::new());
        read::visit(
            &mut spool.file,
            self.strip,
            &host.attempt.option(),
            &mut |member, modified, contents| {
                let target = self.locate(&member.path, member.last_link(), host)?;
                for path in target.missing_folders {
                    FileAction::MakeFolder { path, access: self.owner.clone() }.perform(host)?;
                }
                made.extend((member.kind != MemberKind::Folder).then(|| target.path.clone()));
                let (path, access) = (target.path, self.owner.with_mode(member.mode));
                match member.kind {
                    MemberKind::File => write(&path, &access, modified, contents, host),
                    MemberKind::Link(target) => {
                        FileAction::Link { path, target, access }.perform(host)
                    }
                    MemberKind::HardLink(original) => self.link_hard(&original, &path, host),
                    MemberKind::Folder if target.entry.is_some() => {
                        let access = Access::default().with_mode(member.mode);
                        // The target itself can be reached through a link, and is not the archive's.
                        folders.extend(
                            (path != self.into).then_some(FileAction::SetAccess { path, access }),
                        );
                        Ok(())
                    }
                    MemberKind::Folder => {
                        let writable = access.with_mode(access.mode.map(|mode| mode | 0o700));
                        folders.push(FileAction::SetAccess { path: path.clone(), access });
                        FileAction::MakeFolder { path, access: writable }.perform(host)
                    }
                }
            },
        )?;
        folders.iter().rev().try_for_each(|action| action.perform(host))?;
        label_new(&made, host.attempt)?;
        rustix::fs::syncfs(&spool.file).map_err(cannot("write", &self.into))
    }

    /// Links on the way, whether the archive's or the host's, may lead only to inside the target.
    fn locate(&self, member: &Path, last: LastLink, host: &Observer<'_>) -> Result<Located> {
        host.attempt.check()?;
        let target = host.locate(&self.into.join(member), last)?;
        if target.path.starts_with(&self.into) { Ok(target) } else { Err(leads_outside(member)) }
    }

    fn link_hard(&self, original: &Path, path: &Path, host: &Observer<'_>) -> Result<()> {
        let original = self.locate(original, LastLink::Keep, host)?.path;
        let (from, to) = (Place::of(&original)?, Place::of(path)?);
        let spare = to.spare();
        linkat(&from.folder, from.name, &to.folder, &spare.name, AtFlags::empty())
            .and_then(|()| spare.move_into_place())
            .map_err(cannot("create", path))
    }
}

fn write(
    path: &Path,
    access: &Access,
    modified: Option<u64>,
    contents: &mut dyn Read,
    host: &Observer<'_>,
) -> Result<()> {
    let place = Place::of(path)?;
    let mut unpack = |file: &mut dyn Write| {
        while io::copy(&mut contents.take(PIECE), file).map_err(cannot("unpack", path))? > 0 {
            host.attempt.check()?;
        }
        Ok(())
    };
    // As with tar, a hard-linked file is replaced: its other names may be older releases.
    if let Some(file) = in_place::open_if_mounted(&place)? {
        return in_place::write(file, path, access, host, unpack);
    }
    let mut draft = Draft::new(&place)?;
    unpack(&mut draft.file)?;
    draft.dress(access, None)?;
    if let Some(time) =
        modified.and_then(|at| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(at)))
    {
        draft.file.set_modified(time).map_err(cannot("touch", path))?;
    }
    draft.publish(host.attempt)
}
