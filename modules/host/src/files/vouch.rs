//! Whose links are followed. One that root made stays trusted after a state gives it to another
//! user, as nobody can change where a link leads.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::geteuid;

use super::attributes::set_attribute;
use super::overlay::{Backing, Node};
use super::{Access, Files};

/// Only root can set it. It holds the link's path, so that moving the link ends the trust.
const MARK: &str = "trusted.saltmarsh.link";
const MAX_PATH: usize = 4096;

pub(super) fn is_trusted(uid: u32) -> bool {
    uid == 0 || uid == geteuid().as_raw()
}

/// Call it before the link at `path` gets `access`. Where the mark cannot be set, it goes without.
pub(super) fn vouch_for_link(handle: &File, path: &Path, access: &Access) {
    let is_given_away = access.user.as_ref().is_some_and(|user| !is_trusted(user.id));
    if is_given_away && handle.metadata().is_ok_and(|it| it.is_symlink() && is_trusted(it.uid())) {
        let _ = set_attribute(handle, MARK.as_bytes(), path.as_os_str().as_bytes());
    }
}

impl Files {
    pub(super) fn is_vouched_for(&self, link: &Path) -> bool {
        if !matches!(self.node(link), Ok(Some(Node { backing: Backing::Disk(at), .. })) if at == link)
        {
            return false;
        }
        let mut mark = vec![0; MAX_PATH];
        let length = rustix::fs::lgetxattr(link, MARK, &mut mark[..]).unwrap_or_default();
        // In a dry run, giving it away may only be planned.
        mark[..length] == *link.as_os_str().as_bytes()
            || link.symlink_metadata().is_ok_and(|on_disk| is_trusted(on_disk.uid()))
    }
}
