//! Goes through an archive's members. The format is told from the first bytes.

use std::fmt::Display;
use std::io::{BufReader, Read, Seek};
use std::path::{Component, Path, PathBuf};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use saltmarsh_model::Failure;
use tar::EntryType;

use super::padded::Padded;
use super::sparse::Layout;
use super::{Choice, Member, MemberKind, leads_outside};
use crate::Result;

const MAX_LINK: u64 = 4096;

pub(super) trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

/// Is given each member, its time of modification if that is known, and its contents.
type Visitor<'a> = dyn FnMut(Member, Option<u64>, &mut dyn Read) -> Result<()> + 'a;

/// Says whether a member is wanted, by the path that the archive gives it.
type Filter<'a> = dyn FnMut(&Path) -> bool + 'a;

pub(super) fn visit(
    archive: &mut dyn Input,
    strip: usize,
    choice: &Choice,
    visitor: &mut Visitor<'_>,
) -> Result<()> {
    let mut found = vec![false; choice.names.len()];
    visit_any(archive, strip, &mut |path| choice.takes(path, &mut found), visitor)?;
    choice.require_all(&found)
}

fn visit_any(
    archive: &mut dyn Input,
    strip: usize,
    takes: &mut Filter<'_>,
    visitor: &mut Visitor<'_>,
) -> Result<()> {
    let mut magic = Vec::new();
    archive.rewind().map_err(unreadable)?;
    archive.take(6).read_to_end(&mut magic).and_then(|_| archive.rewind()).map_err(unreadable)?;
    let input = BufReader::with_capacity(1 << 16, archive);
    let tar: Box<dyn Read> = match magic.as_slice() {
        [] => return Err(unreadable("it is empty")),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            return visit_zip(input, strip, takes, visitor);
        }
        [0x1f, 0x8b, ..] => Box::new(Padded::new(input, GzDecoder::new, GzDecoder::into_inner)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            Box::new(Padded::new(input, BzDecoder::new, BzDecoder::into_inner))
        }
        b"\xfd7zXZ\0" => Box::new(lzma_rust2::XzReader::new(input, true)),
        _ => Box::new(input),
    };
    visit_tar(tar, strip, takes, visitor)
}

fn visit_tar(
    input: Box<dyn Read + '_>,
    strip: usize,
    takes: &mut Filter<'_>,
    visitor: &mut Visitor<'_>,
) -> Result<()> {
    let mut archive = tar::Archive::new(input);
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let is_file = entry.header().entry_type().is_file();
        let holes = if is_file { Layout::of(&mut entry).map_err(unreadable)? } else { None };
        let name = holes.as_ref().and_then(|layout| layout.name.clone());
        let name = name.map_or_else(|| entry.path().map(Into::into), Ok).map_err(unreadable)?;
        if !takes(&name) {
            continue;
        }
        let Some(path) = inside(&name, strip)? else { continue };
        let target = entry.link_name().map_err(unreadable)?.unwrap_or_default();
        let kind = match entry.header().entry_type() {
            EntryType::Directory => MemberKind::Folder,
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => MemberKind::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => MemberKind::File,
            EntryType::Symlink => MemberKind::Link(target.into_owned()),
            EntryType::Link => {
                MemberKind::HardLink(inside(&target, strip)?.ok_or_else(|| leads_outside(&path))?)
            }
            EntryType::XGlobalHeader => continue,
            _ => return Err(unreadable(format!("`{}` is a device or a FIFO", path.display()))),
        };
        let (mode, modified) = (entry.header().mode().ok(), entry.header().mtime().ok());
        let member = Member { path, kind, mode: mode.map(harmless) };
        match holes {
            Some(layout) => {
                visitor(member, modified, &mut layout.fill(entry).map_err(unreadable)?)?
            }
            None => visitor(member, modified, &mut entry)?,
        }
    }
    // The compression's checksum comes after the last member.
    std::io::copy(&mut archive.into_inner().take(1 << 20), &mut std::io::sink())
        .map(drop)
        .map_err(unreadable)
}

fn visit_zip(
    input: impl Input,
    strip: usize,
    takes: &mut Filter<'_>,
    visitor: &mut Visitor<'_>,
) -> Result<()> {
    let mut archive = zip::ZipArchive::new(input).map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(unreadable)?;
        // Windows records no modes, and some of its programs write backslashes between folders.
        let is_from_windows = entry.system() == zip::System::Dos;
        let name = entry.name().map_err(unreadable)?.into_owned();
        let name = if is_from_windows { name.replace('\\', "/") } else { name };
        if !takes(Path::new(&name)) {
            continue;
        }
        let Some(path) = inside(Path::new(&name), strip)? else { continue };
        let kind = if entry.is_symlink() {
            let mut target = String::new();
            (&mut entry).take(MAX_LINK).read_to_string(&mut target).map_err(unreadable)?;
            MemberKind::Link(target.into())
        } else if entry.is_dir() {
            MemberKind::Folder
        } else {
            MemberKind::File
        };
        let mode = entry.unix_mode().map(harmless).filter(|mode| *mode != 0 && !is_from_windows);
        visitor(Member { path, kind, mode }, None, &mut entry)?;
    }
    Ok(())
}

/// The files will be root's, so set-id bits would hand root to whoever made the archive.
fn harmless(mode: u32) -> u32 {
    mode & 0o1777
}

/// A member's path without its first `strip` parts, or `None` if nothing is left.
fn inside(path: &Path, strip: usize) -> Result<Option<PathBuf>> {
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(leads_outside(path));
    }
    let rest: PathBuf =
        path.components().skip(strip).filter(|it| *it != Component::CurDir).collect();
    Ok(Some(rest).filter(|rest| rest.parent().is_some()))
}

fn unreadable(cause: impl Display) -> Failure {
    Failure::new(format!("cannot read the archive as zip, or tar with gzip, bzip2 or xz: {cause}"))
}
