//! Snapshots of files, folders and links, and the actions that bring one back.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use saltmarsh_model::lossless;
use serde::{Deserialize, Serialize};

use super::kinds::Way;
use super::log::{Snapshot, Subject};
use crate::archive::Extraction;
use crate::files::{Access, Contents, Entry, FileAction, Kind, LastLink, Owner, extended};
use crate::{Action, Observer, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub shape: Shape,
    mode: u32,
    uid: u32,
    gid: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attributes: extended::All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// The digest is empty for [`Subject::Access`].
    File {
        digest: String,
        size: u64,
    },
    Folder,
    Link(#[serde(with = "lossless::path")] PathBuf),
    Special,
}

/// A dry run cannot foresee extended attributes, so they are restored but not compared.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape
            && (self.mode, self.uid, self.gid) == (other.mode, other.uid, other.gid)
    }
}

impl Snapshot {
    pub fn shape(&self) -> Option<&Shape> {
        if let Self::Node(node) = self { Some(&node.shape) } else { None }
    }

    /// Gives the snapshot of a file's owner and mode the contents that it had.
    pub fn fill_in(&mut self, contents: Option<&Shape>) {
        if let (
            Self::Node(Node { shape: shape @ Shape::File { .. }, .. }),
            Some(known @ Shape::File { .. }),
        ) = (self, contents)
        {
            shape.clone_from(known);
        }
    }

    pub fn attributes(&self) -> &[(String, Vec<u8>)] {
        if let Self::Node(node) = self { &node.attributes } else { &[] }
    }

    /// As a goal, whose owner and mode do not count.
    fn shaped(shape: Shape) -> Option<Self> {
        Some(Self::Node(Node { shape, mode: 0, uid: 0, gid: 0, attributes: Vec::new() }))
    }
}

/// A path that leads through a link is not the one that was changed, and counts as absent.
fn entry(path: &Path, host: &Observer<'_>) -> Result<Option<Entry>> {
    let mut folders = Vec::from_iter(path.ancestors().skip(1));
    while let Some(folder) = folders.pop() {
        if host.host.files.entry(folder)?.is_none_or(|it| it.kind != Kind::Folder) {
            return Ok(None);
        }
    }
    host.host.files.entry(path)
}

pub fn look(path: &Path, with_contents: bool, host: &Observer<'_>) -> Result<Snapshot> {
    let Some(Entry { kind, mode, uid, gid, .. }) = entry(path, host)? else {
        return Ok(Snapshot::Absent);
    };
    let shape = match kind {
        Kind::File if with_contents => shape_of(&host.contents_of(path)?),
        Kind::File => Shape::File { digest: String::new(), size: 0 },
        Kind::Folder => Shape::Folder,
        Kind::Link(target) => Shape::Link(target),
        Kind::Special(_) => Shape::Special,
    };
    let mode = if matches!(shape, Shape::Link(_)) { 0o777 } else { mode };
    Ok(Snapshot::Node(Node { shape, mode, uid, gid, attributes: extended::read(path) }))
}

fn shape_of(contents: &Contents) -> Shape {
    let blob = contents.blob();
    Shape::File { digest: blob.digest.to_string(), size: blob.size }
}

/// `path` and all below it.
fn tree(path: &Path, host: &Observer<'_>) -> Result<Vec<(PathBuf, Entry)>> {
    let Some(top) = entry(path, host)? else { return Ok(Vec::new()) };
    let below = if top.kind == Kind::Folder { host.walk(path, None)? } else { Vec::new() };
    Ok(std::iter::once((path.to_owned(), top)).chain(below).collect())
}

pub fn subjects(
    action: &FileAction,
    host: &Observer<'_>,
) -> Result<Vec<(Subject, Option<Snapshot>)>> {
    let made = |shape| vec![(Subject::File(action.path().to_owned()), Snapshot::shaped(shape))];
    let gone = |path: PathBuf| (Subject::File(path), Some(Snapshot::Absent));
    Ok(match action {
        FileAction::Write { contents, .. } => made(shape_of(contents)),
        FileAction::MakeFolder { .. } => made(Shape::Folder),
        FileAction::Link { target, .. } => made(Shape::Link(target.clone())),
        FileAction::SetAccess { path, .. } => vec![(Subject::Access(path.clone()), None)],
        FileAction::SetTimes { .. } => Vec::new(),
        FileAction::Remove { path } => tree(path, host)?.into_iter().map(|it| gone(it.0)).collect(),
        FileAction::Rename { from, path } => {
            let moved = |(old, _): (PathBuf, Entry)| {
                let new = path.iter().chain(old.iter().skip(from.iter().count())).collect();
                [gone(old), (Subject::File(new), None)]
            };
            tree(from, host)?.into_iter().flat_map(moved).collect()
        }
    })
}

/// An archive need not list the folders that its members are in.
pub fn members(
    extraction: &Extraction,
    host: &Observer<'_>,
) -> Result<Vec<(Subject, Option<Snapshot>)>> {
    let inner = extraction.members.iter().flat_map(|member| member.path.ancestors());
    let paths: HashSet<PathBuf> =
        inner.map(|it| extraction.into.iter().chain(it).collect()).collect();
    let resolved = |path: PathBuf| host.resolve(&path, LastLink::Keep).unwrap_or(path);
    Ok(paths.into_iter().map(|path| (Subject::File(resolved(path)), None)).collect())
}

/// The first path at which `actions` would replace more than `limit` bytes.
pub fn too_large(actions: &[Action], limit: u64, host: &Observer<'_>) -> Option<PathBuf> {
    let replaced = |action: &Action| match action {
        Action::File(
            FileAction::Write { path, .. }
            | FileAction::Link { path, .. }
            | FileAction::Remove { path },
        ) => vec![path.clone()],
        Action::File(FileAction::Rename { from, path }) => vec![from.clone(), path.clone()],
        Action::Extract(it) => {
            let files =
                it.members.iter().filter(|it| it.kind != crate::archive::MemberKind::Folder);
            files.map(|member| it.into.join(&member.path)).collect()
        }
        _ => Vec::new(),
    };
    let mut total = 0;
    actions.iter().flat_map(replaced).find(|path| {
        let entries = tree(path, host).unwrap_or_default().into_iter();
        total += entries.filter(|it| it.1.kind == Kind::File).map(|it| it.1.size).sum::<u64>();
        total > limit
    })
}

/// One path of a step, on its way back.
pub struct Return<'a> {
    pub was: &'a Snapshot,
    pub now: Snapshot,
    /// What it held, unless that was not kept or is not needed.
    pub contents: Option<Contents>,
    /// The extended attributes that the run has brought.
    pub brought: Vec<String>,
}

/// The attributes that a path loses, those that it gets, and whether it is made anew.
type Exchange = (Vec<String>, extended::All, bool);

/// For each restored path.
#[derive(Clone, Default)]
pub struct Attributes(std::sync::Arc<BTreeMap<PathBuf, Exchange>>);

/// What is in the way goes first, from the bottom up. Then all is made, from the top down.
pub fn restore(
    paths: BTreeMap<&Path, Return<'_>>,
    way: &mut Way,
    host: &Observer<'_>,
) -> Result<Attributes> {
    let gone = std::mem::take(&mut way.removed);
    let (mut removed, mut kept): (HashSet<&Path>, _) =
        (gone.iter().map(|it| &**it).collect(), HashSet::new());
    let is_folder = |it: &Snapshot| it.shape() == Some(&Shape::Folder);
    for (&path, Return { was, now, contents, .. }) in paths.iter().rev() {
        let is_lost = match was.shape() {
            Some(shape @ Shape::File { .. }) => contents.is_none() && now.shape() != Some(shape),
            Some(Shape::Special) => now.shape() != was.shape(),
            _ => false,
        };
        let must_go = now.shape().is_some()
            && (was.shape().is_none()
                || is_folder(was) != is_folder(now)
                || !is_folder(was)
                    && matches!(
                        (was.shape(), now.shape()),
                        (Some(Shape::File { .. }), Some(Shape::Link(_) | Shape::Special))
                    ));
        let holds_more = || {
            Ok::<_, saltmarsh_model::Failure>(
                host.walk(path, Some(1))?.iter().any(|it| !removed.contains(it.0.as_path())),
            )
        };
        if is_lost {
            way.left.push(format!("{} cannot be restored, as it was not kept", path.display()));
            kept.insert(path);
        } else if must_go && is_folder(now) && holds_more()? {
            way.left.push(format!(
                "{} stays, as it holds files that the run did not make",
                path.display()
            ));
            kept.insert(path);
        } else if must_go {
            removed.insert(path);
            way.destructive = true;
            way.actions.push(FileAction::Remove { path: path.into() }.into());
            way.changes.extend(
                was.shape().is_none().then(|| (path.display().to_string(), "remove".into())),
            );
        }
    }
    let (mut attributes, mut folders) = (BTreeMap::new(), HashSet::new());
    for (path, Return { was, now, contents, brought }) in
        paths.into_iter().filter(|it| !kept.contains(it.0))
    {
        let Snapshot::Node(node) = was else { continue };
        let parent = path.parent().unwrap_or(path);
        if !folders.contains(parent) && !is_folder(&look(parent, false, host)?) {
            way.left.push(format!("{} cannot be restored, as its folder is gone", path.display()));
            continue;
        }
        let (user, group) = (Some(Owner::numeric(node.uid)), Some(Owner::numeric(node.gid)));
        let (access, own) = (Access { user, group, mode: Some(node.mode) }, path.to_owned());
        let owner = format!("mode {:04o}, owner {}:{}", node.mode, node.uid, node.gid);
        let (action, words) = match (&node.shape, contents) {
            (shape, _) if now.shape() == Some(shape) => {
                (FileAction::SetAccess { path: own, access }, format!("restore {owner}"))
            }
            (Shape::Link(target), _) => (
                FileAction::Link { path: own, target: target.clone(), access },
                format!("link to {}", target.display()),
            ),
            (Shape::File { size, .. }, Some(contents)) => (
                FileAction::Write { path: own, contents, access, like: None },
                format!("restore {size} bytes, {owner}"),
            ),
            _ => (
                FileAction::MakeFolder { path: own, access },
                format!("restore the folder, {owner}"),
            ),
        };
        folders.extend(is_folder(was).then_some(path));
        let is_new = now.shape().is_none() || removed.contains(path);
        attributes.insert(path.to_owned(), (brought, node.attributes.clone(), is_new));
        way.actions.push(action.into());
        way.changes.push((path.display().to_string(), words));
    }
    Ok(Attributes(attributes.into()))
}

/// Completes an action of an undo. An attribute that someone has set since is not overwritten.
pub fn restore_attributes(action: &FileAction, host: &Observer<'_>) -> Result<()> {
    match host.attempt.option::<Attributes>().0.get(action.path()) {
        Some((brought, all, is_new)) if !matches!(action, FileAction::Remove { .. }) => {
            extended::remove(action.path(), brought)?;
            extended::write(action.path(), all, *is_new)
        }
        _ => Ok(()),
    }
}

/// A mount may have hidden files when the folder's removal was planned, or some may have come since.
pub fn ensure_emptied(path: &Path, host: &Observer<'_>) -> Result<()> {
    let is_folder = entry(path, host)?.is_some_and(|it| it.kind == Kind::Folder);
    if is_folder && !host.walk(path, Some(1))?.is_empty() {
        let why = "it holds files that the run did not make; undo again to go on without it";
        return Err(saltmarsh_model::Failure::new(format!(
            "{} is not removed, as {why}",
            path.display()
        )));
    }
    Ok(())
}
