use std::path::PathBuf;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Active, Mount, real_device, unmount};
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

pub struct Observed {
    point: PathBuf,
    /// The uppermost is last.
    active: Vec<Active>,
    /// How many of them stay.
    staying: usize,
    fstab: Document,
    /// The entries of fstab that go.
    listed: Vec<Mount>,
}

impl Unmounted {
    fn is_ours(&self, active: &Active, host: &Observer<'_>) -> Result<bool> {
        let Some(device) = &self.device else { return Ok(true) };
        match active.is_from(device, host)? {
            Some(is_from) => Ok(is_from),
            None => {
                let source = PathBuf::from(&device.0);
                let is_bindable = source.is_absolute() && !source.starts_with(&self.name);
                Ok(is_bindable && active.binds(device, host)?)
            }
        }
    }
}

impl State for Unmounted {
    const NAME: &'static str = "mount.unmounted";
    type Supplied = ();
    type Observed = Observed;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        host.attempt.note_absence();
        let point = host.locate(&self.name, LastLink::Follow)?.path;
        let active = Active::at(&point, host)?;
        let mut staying = active.len();
        while staying > 0 && self.is_ours(&active[staying - 1], host)? {
            staying -= 1;
        }
        let (fstab, mut listed) = (Document::with_parents(&self.config, host)?, Vec::new());
        let device = self.device.as_ref().map(|it| real_device(it, host)).transpose()?;
        for entry in fstab.text_or_nothing().lines().filter_map(Mount::parse) {
            let is_here = self.persist && (entry.is_at(&self.name) || entry.is_at(&point));
            if is_here && (device.is_none() || device == Some(real_device(&entry.device, host)?)) {
                listed.push(entry);
            }
        }
        Ok(Observed { point, active, staying, fstab, listed })
    }

    fn diff(&self, Observed { point, active, staying, fstab, listed }: Observed) -> Result<Diff> {
        let met = Diff::unchanged(format!("{} is not mounted", self.name.display()));
        let unmounts = (staying..active.len()).rev().map(|at| unmount(&point, &active[..at]));
        let goes = |line: &str| Mount::parse(line).is_some_and(|entry| listed.contains(&entry));
        Ok(unmounts.fold(met, Diff::and).and(fstab.remove_lines(goes)?))
    }
}
