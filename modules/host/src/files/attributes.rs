//! Sets owners, modes and extended attributes, through handles.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::LazyLock;

use rustix::fs::{AtFlags, Gid, Uid, XattrFlags, chownat};
use rustix::io::Errno;

use super::Access;
use super::place::by_descriptor;

const ACL: &[u8] = b"system.posix_acl_access";
const CAPABILITIES: &[u8] = b"security.capability";
/// These vouch for the old contents.
pub(super) const SIGNATURES: [&[u8]; 2] = [b"security.ima", b"security.evm"];
/// The kernel's limit on a value, and on the list of names.
pub(super) const ATTRIBUTE_LIMIT: usize = 64 * 1024;

/// Read from /proc, as the system call cannot ask without also setting it for every thread.
pub(super) fn umask() -> u32 {
    static UMASK: LazyLock<Option<u32>> = LazyLock::new(|| {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
        u32::from_str_radix(digits.trim(), 8).ok()
    });
    UMASK.unwrap_or(0o022)
}

pub(super) fn set_access(handle: &File, access: &Access) -> io::Result<()> {
    let metadata = handle.metadata()?;
    let mode = access.mode.filter(|_| !metadata.is_symlink());
    let uid = access.user.as_ref().map_or(metadata.uid(), |user| user.id);
    let gid = access.group.as_ref().map_or(metadata.gid(), |group| group.id);
    if (uid, gid) != (metadata.uid(), metadata.gid()) {
        // Narrowed first, so that the new owners never hold the old rights.
        mode.map_or(Ok(()), |mode| set_mode(handle, mode & metadata.mode()))?;
        keeping_capabilities(handle, || set_owner(handle, uid, gid))?;
    }
    mode.map_or(Ok(()), |mode| set_mode(handle, mode))
}

/// The kernel clears a file's capabilities when it is written or gets another owner.
pub(super) fn keeping_capabilities(
    handle: &File,
    change: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let is_file = handle.metadata()?.is_file();
    let capabilities = if is_file { attribute(handle, CAPABILITIES)? } else { None };
    change()?;
    capabilities.map_or(Ok(()), |value| set_attribute(handle, CAPABILITIES, &value))
}

pub(super) fn set_owner(handle: &File, uid: u32, gid: u32) -> io::Result<()> {
    let (uid, gid) = (Uid::from_raw_unchecked(uid), Gid::from_raw_unchecked(gid));
    Ok(chownat(handle, "", Some(uid), Some(gid), AtFlags::EMPTY_PATH)?)
}

pub(super) fn set_mode(handle: &File, mode: u32) -> io::Result<()> {
    fs::set_permissions(by_descriptor(handle), Permissions::from_mode(mode))
}

/// Gives `new` the extended attributes of `old`. Its ACL grants nothing until the mode is set.
pub(super) fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    let mut names = vec![0; ATTRIBUTE_LIMIT];
    let length = match rustix::fs::listxattr(by_descriptor(old), &mut names[..]) {
        Err(Errno::NOTSUP) => return Ok(()),
        length => length?,
    };
    names.truncate(length);
    // The folder's default ACL may have given the new file one that the old file did not have.
    if attribute(new, ACL)?.is_some() {
        rustix::fs::fremovexattr(new, ACL)?;
    }
    for name in names.split(|byte| *byte == 0) {
        if name.is_empty() || SIGNATURES.contains(&name) {
            continue;
        }
        let Some(mut value) = attribute(old, name)? else { continue };
        if name == ACL {
            close_acl(&mut value);
        }
        // Setting even the same SELinux label can need a right that we lack.
        if attribute(new, name)?.as_ref() != Some(&value) {
            set_attribute(new, name, &value)?;
        }
    }
    Ok(())
}

/// Clears the rights of the mask and of others: the two entries that `chmod` then sets.
fn close_acl(acl: &mut [u8]) {
    const MASK: u8 = 0x10;
    const OTHERS: u8 = 0x20;
    for entry in acl.get_mut(4..).unwrap_or_default().chunks_exact_mut(8) {
        if let [MASK | OTHERS, 0, rights, ..] = entry {
            *rights = 0;
        }
    }
}

pub(super) fn attribute(handle: &File, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut value = vec![0; ATTRIBUTE_LIMIT];
    match rustix::fs::getxattr(by_descriptor(handle), name, &mut value[..]) {
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
        length => {
            value.truncate(length?);
            Ok(Some(value))
        }
    }
}

pub(super) fn set_attribute(handle: &File, name: &[u8], value: &[u8]) -> io::Result<()> {
    rustix::fs::setxattr(by_descriptor(handle), name, value, XattrFlags::empty()).map_err(|error| {
        let name = String::from_utf8_lossy(name);
        io::Error::other(format!("its extended attribute {name} cannot be kept: {error}"))
    })
}
