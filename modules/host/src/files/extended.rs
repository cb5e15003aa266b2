//! All the extended attributes of a path, such as its ACL and its capabilities, to keep and restore.

use std::fs::File;
use std::path::Path;

use rustix::fs::OFlags;

use super::attributes::{ATTRIBUTE_LIMIT, SIGNATURES, attribute, set_attribute};
use super::place::by_descriptor;
use super::{Place, cannot};
use crate::Result;

/// Names and values.
pub type All = Vec<(String, Vec<u8>)>;

/// Those that can be read. A link has none that matter.
pub fn read(path: &Path) -> All {
    let handle =
        Place::of(path).ok().and_then(|place| place.open(OFlags::PATH).ok()).map(File::from);
    let Some(handle) = handle.filter(|it| it.metadata().is_ok_and(|it| !it.is_symlink())) else {
        return All::new();
    };
    let mut names = vec![0; ATTRIBUTE_LIMIT];
    let length = rustix::fs::listxattr(by_descriptor(&handle), &mut names[..]).unwrap_or(0);
    let names = names[..length]
        .split(|byte| *byte == 0)
        .filter(|it| !it.is_empty() && !SIGNATURES.contains(it));
    names
        .filter_map(|name| {
            Some((String::from_utf8(name.into()).ok()?, attribute(&handle, name).ok()??))
        })
        .collect()
}

pub fn write(path: &Path, all: &All, overwrite: bool) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let handle = File::from(Place::of(path)?.open(OFlags::PATH).map_err(cannot("open", path))?);
    let set = |(name, value): &(String, Vec<u8>)| match attribute(&handle, name.as_bytes())? {
        Some(present) if !overwrite || present == *value => Ok(()),
        _ => set_attribute(&handle, name.as_bytes(), value),
    };
    all.iter().try_for_each(set).map_err(cannot("restore", path))
}

pub fn remove(path: &Path, names: &[String]) -> Result<()> {
    let present = if names.is_empty() { All::new() } else { read(path) };
    for (name, _) in present.iter().filter(|it| names.contains(&it.0)) {
        let handle = File::from(Place::of(path)?.open(OFlags::PATH).map_err(cannot("open", path))?);
        rustix::fs::removexattr(by_descriptor(&handle), name.as_str())
            .map_err(cannot("restore", path))?;
    }
    Ok(())
}
