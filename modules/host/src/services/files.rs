//! A unit's files: whether systemd has read them, and the links that bring them in.

use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Unit;
use crate::Result;
use crate::files::cannot;

/// Where `systemctl` makes links: the lasting ones, and those for this boot.
const LINK_FOLDERS: [&str; 2] = ["/etc/systemd/system", "/run/systemd/system"];
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
/// Every version of systemd makes this anew just before it reads the units.
const GENERATED: &str = "/run/systemd/generator";

/// Whether `path` is in a folder that systemd reads units from.
pub(crate) fn is_among_units(path: &Path) -> bool {
    UNIT_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// The places where the unit `name` may be defined, in the order in which they count.
pub(super) fn candidates(name: &str) -> Vec<PathBuf> {
    let template = name.split_once('@').zip(name.rsplit_once('.'));
    let template = template.map(|((prefix, _), (_, kind))| format!("{prefix}@.{kind}"));
    let files = std::iter::once(name).chain(template.as_deref());
    files.flat_map(|file| UNIT_FOLDERS.map(|folder| Path::new(folder).join(file))).collect()
}

/// Whether a file of the unit may have changed since systemd read it. systemd itself goes by the
/// time of modification, which archives and copies set back. The time of the last status change
/// cannot be set.
pub(super) fn changed_since_loaded(name: &str, unit: &Unit) -> bool {
    let loaded = fs::metadata(GENERATED).and_then(|it| it.created().or_else(|_| it.modified()));
    let Ok(loaded) = loaded else { return true };
    let own = unit.drop_ins.iter().chain(&unit.file).filter(|path| !is_generated(path));
    let mut paths = candidates(name);
    paths.extend(own.cloned());
    paths.extend(
        unit.drop_ins
            .iter()
            .filter(|it| !is_generated(it))
            .filter_map(|it| Some(it.parent()?.to_owned())),
    );
    let is_newer = |found: Metadata| status_changed(&found) >= loaded;
    paths.iter().any(|path| {
        // A linked file also changes when a folder on the way to it is swapped.
        let target = link_target(path).filter(|target| is_outside(target)).unwrap_or_default();
        let way = target.ancestors().filter(|step| step.parent().is_some());
        way.chain([path.as_path()]).any(|step| fs::symlink_metadata(step).is_ok_and(is_newer))
            || fs::metadata(path).is_ok_and(|it| it.is_file() && is_newer(it))
    })
}

fn is_generated(path: &Path) -> bool {
    path.to_string_lossy().starts_with(GENERATED) || path.starts_with("/run/systemd/transient")
}

fn status_changed(metadata: &Metadata) -> SystemTime {
    let seconds = u64::try_from(metadata.ctime()).unwrap_or_default();
    let nanoseconds = u32::try_from(metadata.ctime_nsec()).unwrap_or_default();
    SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds)
}

fn link_target(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.join(fs::read_link(link).ok()?))
}

/// Whether systemd would not find the file without a link to it.
fn is_outside(target: &Path) -> bool {
    let folder = target.parent().and_then(|folder| folder.canonicalize().ok());
    let is_searched = |it: &PathBuf| UNIT_FOLDERS.iter().any(|unit| it == Path::new(unit));
    target != Path::new("/dev/null") && folder.is_some_and(|folder| !is_searched(&folder))
}

/// The links that define units, as `systemctl link` makes them, each with its text.
pub(super) struct LinkedUnits(Vec<(PathBuf, PathBuf)>);

impl LinkedUnits {
    pub fn read() -> Self {
        let entries = LINK_FOLDERS.iter().filter_map(|it| fs::read_dir(it).ok()).flatten();
        let definition = |link: PathBuf| {
            let target = link_target(&link).filter(|target| is_outside(target))?;
            let namesake = link.with_file_name(target.file_name()?);
            let is_alias = namesake != link && link_target(&namesake) == Some(target);
            let text = fs::read_link(&link).ok()?;
            (!is_alias).then_some((link, text))
        };
        Self(entries.flatten().map(|entry| entry.path()).filter_map(definition).collect())
    }

    /// Makes those again that are gone.
    pub fn restore(&self) -> Result<()> {
        let mut gone = self.0.iter().filter(|(link, _)| fs::symlink_metadata(link).is_err());
        gone.try_for_each(|(link, text)| symlink(text, link).map_err(cannot("restore", link)))
    }
}
