//! What the kernel has mounted.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::{Observer, Result};

use super::{Mount, real_device, subject, unescape};

/// A file system, by its device number, and a folder from its root.
type Origin = (String, PathBuf);

#[derive(Clone, Debug)]
pub struct Active {
    pub mount: Mount,
    /// `None` for what a dry run has planned.
    origin: Option<Origin>,
}

/// A line of /proc/self/mountinfo.
struct Line {
    id: String,
    parent: String,
    active: Active,
}

impl Line {
    fn parse(line: &str) -> Option<Self> {
        let (own, shared) = line.split_once(" - ")?;
        let fields = |text: &str| Vec::from_iter(text.split(' ').map(unescape));
        let [id, parent, number, root, point, flags] = fields(own).first_chunk()?.clone();
        let [kind, device, options] = fields(shared).first_chunk()?.clone();
        let options = flags.split(',').chain(options.split(',')).map(Into::into).collect();
        let mount = Mount { device, point, kind, options, dump: 0, pass: 0 };
        Some(Self { id, parent, active: Active { mount, origin: Some((number, root.into())) } })
    }
}

/// The mounts that a look-up of `path` passes through, in order. Those that others hide are not.
fn leading_to(path: &Path, host: &Observer<'_>) -> Result<Vec<Active>> {
    let table = host.read_file(Path::new("/proc/self/mountinfo"))?.unwrap_or_default();
    let mut lines = Vec::from_iter(String::from_utf8_lossy(&table).lines().filter_map(Line::parse));
    lines.retain(|line| path.starts_with(&line.active.mount.point));
    lines.sort_by_key(|line| line.active.mount.point.len());
    let is_outermost =
        |line: &Line| lines.iter().all(|it| it.id != line.parent || it.id == line.id);
    let first = lines.iter().find(|line| is_outermost(line));
    let chain = std::iter::successors(first, |above| {
        lines.iter().find(|line| line.parent == above.id && line.id != above.id)
    });
    Ok(chain.take(lines.len()).map(|line| line.active.clone()).collect())
}

/// The btrfs that a device is part of.
fn btrfs_of(device: &str, host: &Observer<'_>) -> Result<Option<PathBuf>> {
    let Some(name) = device.strip_prefix("/dev/") else { return Ok(None) };
    let found = host.glob(Path::new("/sys/fs/btrfs/*/devices").join(name))?;
    Ok(found.first().and_then(|path| path.parent()).map(Into::into))
}

impl Active {
    pub fn planned(mount: Mount) -> Self {
        Self { mount, origin: None }
    }

    /// What is mounted at a located path, the uppermost last.
    pub fn at(point: &Path, host: &Observer<'_>) -> Result<Vec<Self>> {
        host.setting(&subject(point), || {
            Ok(leading_to(point, host)?.into_iter().filter(|it| it.mount.is_at(point)).collect())
        })
    }

    /// Whether it shows this folder or file, as a bind mount of it does.
    pub fn binds(&self, source: &str, host: &Observer<'_>) -> Result<bool> {
        let Some(origin) = &self.origin else {
            return Ok(Path::new(&self.mount.device) == Path::new(source));
        };
        let source = host.locate(Path::new(source), LastLink::Follow)?.path;
        // A source below the mount point is hidden now.
        if source.starts_with(&self.mount.point) {
            return Ok(true);
        }
        let origin_in = |holder: Self| {
            let (number, root) = holder.origin?;
            Some((number, root.join(source.strip_prefix(&holder.mount.point).ok()?)))
        };
        Ok(leading_to(&source, host)?.pop().and_then(origin_in).is_none_or(|it| it == *origin))
    }

    /// Whether it is mounted from `device`, or `None` if the two names cannot be compared.
    pub fn is_from(&self, device: &str, host: &Observer<'_>) -> Result<Option<bool>> {
        let [own, other] = [real_device(&self.mount.device, host)?, real_device(device, host)?];
        if own == other {
            return Ok(Some(true));
        }
        let is_block = |name: &str| name.starts_with("/dev/") && name != "/dev/root";
        if is_block(&own) && is_block(&other) {
            // All devices of a btrfs have its UUID, and the kernel names any one of them.
            let btrfs = btrfs_of(&own, host)?;
            return Ok(Some(btrfs.is_some() && btrfs == btrfs_of(&other, host)?));
        }
        if let Some(number) = own.strip_prefix("/dev/loop").filter(|_| other.starts_with('/')) {
            let image =
                host.read_file(format!("/sys/block/loop{number}/loop/backing_file").as_ref())?;
            let wanted = host.locate(Path::new(&other), LastLink::Follow)?.path;
            return Ok(image.map(|it| Path::new(String::from_utf8_lossy(&it).trim_end()) == wanted));
        }
        let is_share = |name: &str| name.contains(":/") && !name.contains('#');
        Ok([own, other].iter().all(|name| is_share(name) || is_block(name)).then_some(false))
    }
}
