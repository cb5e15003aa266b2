use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::{Mount, real_device, unescape};
use crate::arguments::{Line, Validation, ensure};
use crate::changes::shown;
use crate::editing::{Document, appended};
use crate::{Diff, State};

const SWAP: &str = "swap";

arguments! {
    /// Swaps to a device or a file, and lists it in /etc/fstab. It does not run `mkswap`.
    ///
    /// ```yaml
    /// /swapfile:
    ///   mount.swap
    /// ```
    pub struct Swap {
        /// The device or the file. It may be `UUID=...` or `LABEL=...`.
        name: Line,
        /// If false, fstab is left alone.
        persist: bool = true,
        /// Where fstab is.
        config: PathBuf = "/etc/fstab".into(),
    }
}

pub struct Observed {
    /// As the kernel names it.
    device: String,
    is_active: bool,
    /// If it lacks the device.
    fstab: Option<Document>,
}

impl State for Swap {
    const NAME: &'static str = "mount.swap";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let is_device = self.name.starts_with('/') || self.name.contains('=');
        ensure(is_device, "name", "`name` must be an absolute path, UUID=... or LABEL=...")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let device = real_device(&self.name, host)?;
        if !host.exists(Path::new(&device))? {
            return Err(Failure::missing(format!("{} does not exist", self.name)));
        }
        let device = shown(&host.locate(Path::new(&device), LastLink::Follow)?.path);
        let is_active = host.setting(&subject(&device), || {
            let table = host.ask(&Command::system("cat").arg("/proc/swaps"))?;
            Ok(table
                .lines()
                .filter_map(|it| it.split_whitespace().next())
                .any(|it| unescape(it) == device))
        })?;
        let fstab = self.persist.then(|| Document::with_parents(&self.config, host)).transpose()?;
        let mut is_listed = false;
        for entry in
            fstab.iter().flat_map(|it| it.text_or_nothing().lines()).filter_map(Mount::parse)
        {
            is_listed |= entry.kind == SWAP
                && (entry.device == *self.name || real_device(&entry.device, host)? == device);
        }
        Ok(Observed { device, is_active, fstab: fstab.filter(|_| !is_listed) })
    }

    fn diff(&self, Observed { device, is_active, fstab }: Observed) -> Result<Diff> {
        let start =
            Action::assign(subject(&device), true, Command::system("swapon").args(["--", &device]))
                .changing(Changed::Swap(device));
        let diff = match is_active {
            true => Diff::unchanged(format!("{} is in use for swap", self.name)),
            false => Diff::change(
                format!("swap to {}", self.name),
                Map::new().with(SWAP, true),
                vec![start],
            ),
        };
        let Some(fstab) = fstab else { return Ok(diff) };
        let (device, options) = (self.name.to_string(), vec!["defaults".into()]);
        let entry =
            Mount { device, point: "none".into(), kind: SWAP.into(), options, dump: 0, pass: 0 };
        let text = appended(fstab.text_or_nothing(), &format!("{}\n", entry.write()));
        Ok(diff.and(fstab.rewrite(&text)?))
    }
}

fn subject(device: &str) -> String {
    format!("swap {device}")
}
