//! Random disks and random actions, from a seed.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::Action;
use crate::files::{Access, Contents, FileAction, Owner};

const NAMES: [&str; 3] = ["a", "b", "c"];
const ATTRIBUTE: &str = "user.note";

/// Each path with its mode, owner, attribute, and contents or target.
pub fn picture(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(root).unwrap().map(|it| it.unwrap().path()) {
        let found = fs::symlink_metadata(&path).unwrap();
        let inside = match () {
            () if found.is_symlink() => fs::read_link(&path).unwrap().display().to_string(),
            () if found.is_file() => {
                let bytes = fs::read(&path).unwrap();
                format!("{} of {:?}", bytes.len(), bytes.first())
            }
            () => {
                all.extend(picture(&path));
                String::new()
            }
        };
        let noted = rustix::fs::lgetxattr(&path, ATTRIBUTE, &mut [0; 8][..]).is_ok();
        all.insert(
            path,
            format!("{:o} {}:{} {noted} {inside}", found.mode(), found.uid(), found.gid()),
        );
    }
    all
}

pub fn fill(folder: &Path, depth: usize, random: &mut Rng) {
    for path in NAMES.map(|name| folder.join(name)) {
        let kind = random.usize(..6);
        match kind {
            0 => continue,
            1 => symlink(NAMES[random.usize(..3)], &path).unwrap(),
            2 | 3 if depth > 0 => {
                fs::create_dir(&path).unwrap();
                fill(&path, depth - 1, random);
            }
            _ => fs::write(&path, contents(random)).unwrap(),
        }
        let Access { user, group, mode } = access(random);
        lchown(&path, user.map(|it| it.id), group.map(|it| it.id)).unwrap();
        if let Some(mode) = mode.filter(|_| kind != 1) {
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            // Not every file system has them.
            let _ = rustix::fs::setxattr(&path, ATTRIBUTE, b"x", rustix::fs::XattrFlags::empty());
        }
    }
}

/// It may well fail, as when it writes to a folder. Like any action, it names no path through a link.
pub fn action(root: &Path, random: &mut Rng) -> Action {
    let (path, access) = (path(root, random), access(random));
    let is_link = path.is_symlink();
    match random.usize(..9) {
        0..3 => FileAction::Write {
            path,
            contents: Contents::Bytes(contents(random)),
            access,
            like: None,
        },
        3 => FileAction::MakeFolder { path, access },
        4 => FileAction::Link {
            path,
            target: NAMES[random.usize(..3)].into(),
            access: access.with_mode(None),
        },
        5 | 6 if !is_link => FileAction::SetAccess { path, access },
        7 => FileAction::Rename { from: path, path: self::path(root, random) },
        _ => FileAction::Remove { path },
    }
    .into()
}

fn path(root: &Path, random: &mut Rng) -> PathBuf {
    let mut path = root.join(NAMES[random.usize(..3)]);
    while path.is_dir() && !path.is_symlink() && random.usize(..3) > 0 {
        path.push(NAMES[random.usize(..3)]);
    }
    path
}

/// Few, so that they recur. The largest is kept in a file of its own.
fn contents(random: &mut Rng) -> Vec<u8> {
    vec![random.u8(..2); [0, 1, 1, 9, 9, 9, 9, 66_000][random.usize(..8)]]
}

fn access(random: &mut Rng) -> Access {
    let is_root = rustix::process::geteuid().is_root();
    let mut owner = || Some(Owner::numeric(random.u32(..3))).filter(|it| is_root && it.id > 0);
    let (user, group) = (owner(), owner());
    Access {
        user,
        group,
        mode: [None, Some(0o700), Some(0o755), Some(0o2770), Some(0o4711)][random.usize(..5)],
    }
}
