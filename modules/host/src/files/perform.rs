//! Carries out file actions.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::fs::{mkdirat, renameat, symlinkat, unlinkat, utimensat};
use rustix::io::Errno;
use saltmarsh_model::Failure;

use super::attributes::set_access;
use super::place::{Place, open};
use super::replace::Draft;
use super::vouch::vouch_for_link;
use super::{Access, FileAction, cannot, in_place, label_new};
use crate::{Attempt, Observer, Result};

/// Each level of a tree that is being removed holds a descriptor and a stack frame.
const MAX_DEPTH: usize = 256;

impl FileAction {
    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        match self {
            Self::Write { path, contents, access, like } => {
                let place = Place::of(path)?;
                // A copy of another file takes the place of this one, whatever other names that has.
                let open = if like.is_some() {
                    in_place::open_if_mounted
                } else {
                    in_place::open_if_needed
                };
                if let Some(file) = open(&place)? {
                    let fill = |file: &mut dyn Write| contents.copy_to(file, host.attempt);
                    return in_place::write(file, path, access, host, fill);
                }
                let mut draft = Draft::new(&place)?;
                draft.fill(|file| contents.copy_to(file, host.attempt))?;
                let model = Place::of(like.as_ref().unwrap_or(path))?.find_file()?;
                draft.dress(access, model.as_ref())?;
                draft.publish_durably(host.attempt)?;
                label_new(model.is_none().then_some(path).as_slice(), host.attempt)
            }
            Self::MakeFolder { path, access } => make_folder(&Place::of(path)?, access),
            Self::Link { path, target, access } => link(&Place::of(path)?, target, access),
            Self::SetAccess { path, access } => {
                let handle = Place::of(path)?.open(OFlags::PATH).map_err(cannot("open", path))?;
                let handle = File::from(handle);
                vouch_for_link(&handle, path, access);
                set_access(&handle, access).map_err(cannot("set the owner and mode of", path))
            }
            Self::SetTimes { path, accessed, modified } => {
                let place = Place::of(path)?;
                let times =
                    Timestamps { last_access: time(*accessed), last_modification: time(*modified) };
                utimensat(&place.folder, place.name, &times, AtFlags::SYMLINK_NOFOLLOW)
                    .map_err(cannot("touch", path))
            }
            Self::Rename { from, path } => rename(from, path, host),
            Self::Remove { path } => {
                let place = Place::of(path)?;
                remove(place.folder.as_fd(), place.name, path, 0, host.attempt)
            }
        }
    }
}

fn time(seconds: Option<i64>) -> Timespec {
    seconds.map_or(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }, |tv_sec| Timespec {
        tv_sec,
        tv_nsec: 0,
    })
}

fn make_folder(place: &Place<'_>, access: &Access) -> Result<()> {
    let private_at_first = Mode::from_raw_mode(access.mode.map_or(0o777, |mode| mode & 0o700));
    // A state that runs in parallel may have made it since it was observed.
    let folder = match mkdirat(&place.folder, place.name, private_at_first) {
        Ok(()) | Err(Errno::EXIST) => place.open(OFlags::PATH | OFlags::DIRECTORY),
        Err(error) => Err(error),
    };
    let folder = File::from(folder.map_err(cannot("create", place.path))?);
    set_access(&folder, access).map_err(cannot("set the owner and mode of", place.path))
}

fn link(place: &Place<'_>, target: &Path, access: &Access) -> Result<()> {
    let create = |name: &OsStr| {
        symlinkat(target, &place.folder, name)?;
        set_access(&open(&place.folder, name, OFlags::PATH)?.into(), &access.with_mode(None))
    };
    let linked = match create(place.name) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            let spare = place.spare();
            create(spare.name.as_ref()).and_then(|()| Ok(spare.move_into_place()?))
        }
        other => other,
    };
    linked.map_err(cannot("create the link", place.path))
}

fn rename(from: &Path, to: &Path, host: &Observer<'_>) -> Result<()> {
    let (old, new) = (Place::of(from)?, Place::of(to)?);
    match renameat(&old.folder, old.name, &new.folder, new.name) {
        Err(Errno::XDEV) => {
            host.plan_copy(from, to, None)?.iter().try_for_each(|copy| copy.perform(host))?;
            remove(old.folder.as_fd(), old.name, from, 0, host.attempt)
        }
        other => other.map_err(cannot(&format!("move {} to", from.display()), to)),
    }
}

/// `path` is only for messages.
fn remove(
    folder: BorrowedFd<'_>,
    name: &OsStr,
    path: &Path,
    depth: usize,
    attempt: &Attempt,
) -> Result<()> {
    attempt.check()?;
    let failed = cannot::<Errno>("remove", path);
    let refuse = |why| Err(Failure::new(format!("will not remove {}: {why}", path.display())));
    // Asking first has the kernel point out a mount, before anything in it is touched.
    let removed = match unlinkat(folder, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => unlinkat(folder, name, AtFlags::REMOVEDIR),
        other => other,
    };
    match removed {
        Ok(()) | Err(Errno::NOENT) => return Ok(()),
        Err(Errno::BUSY) => return refuse("a file system is mounted there"),
        Err(Errno::NOTEMPTY | Errno::EXIST) if depth < MAX_DEPTH => {}
        Err(Errno::NOTEMPTY | Errno::EXIST) => return refuse("it is nested too deeply"),
        Err(error) => return Err(failed(error)),
    }
    let inner = open(folder, name, OFlags::RDONLY | OFlags::DIRECTORY).map_err(&failed)?;
    let items: Vec<_> = Dir::read_from(&inner).and_then(Iterator::collect).map_err(&failed)?;
    for name in items.iter().map(|item| OsStr::from_bytes(item.file_name().to_bytes())) {
        if name != "." && name != ".." {
            remove(inner.as_fd(), name, &path.join(name), depth + 1, attempt)?;
        }
    }
    unlinkat(folder, name, AtFlags::REMOVEDIR).map_err(failed)
}
