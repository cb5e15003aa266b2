use std::path::PathBuf;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Mount, real_device, unmount};
use crate::arguments::Line;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Unmounts a file system.
    ///
    /// ```yaml
    /// /srv/scratch:
    ///   mount.unmounted:
    ///     - persist: true
    /// ```
    pub struct Unmounted {
        /// The mount point.
        name: PathBuf,
        /// Leaves any other device there alone.
        device: Option<Line>,
        /// Also takes it out of fstab.
        persist: bool = false,
        /// Where fstab is.
        config: PathBuf = "/etc/fstab".into(),
    }
}

impl State for Unmounted {
    const NAME: &'static str = "mount.unmounted";
    type Supplied = ();
    /// The mount point, if it is in use, and fstab.
    type Observed = (Option<PathBuf>, Document);

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        host.attempt.note_absence();
        let point = host.locate(&self.name, LastLink::Follow)?.path;
        let is_mounted = match (Mount::active(&point, host)?, &self.device) {
            (Some(active), Some(device)) => {
                real_device(&active.device, host)? == real_device(device, host)?
            }
            (active, _) => active.is_some(),
        };
        Ok((is_mounted.then_some(point), Document::with_parents(&self.config, host)?))
    }

    fn diff(&self, (point, fstab): Self::Observed) -> Result<Diff> {
        let met = || Diff::unchanged(format!("{} is not mounted", self.name.display()));
        let diff = point.map_or_else(met, |point| unmount(&point));
        let goes = |entry: Mount| {
            self.persist
                && entry.is_at(&self.name)
                && self.device.as_ref().is_none_or(|it| it.0 == entry.device)
        };
        Ok(diff.and(fstab.remove_lines(|line| Mount::parse(line).is_some_and(goes))?))
    }
}
