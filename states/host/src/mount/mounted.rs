use std::collections::BTreeSet;
use std::path::PathBuf;

use saltmarsh_host_modules::files::{Access, LastLink, Located};
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::{Mount, real_device, subject, unmount};
use crate::arguments::{Line, Validation, Word, ensure};
use crate::changes::shown;
use crate::editing::{Document, Steps, with_line};
use crate::{Diff, State};

/// The options that the kernel shows just as they were given, for any file system.
const FLAGS: [&str; 7] = ["ro", "noexec", "nosuid", "nodev", "noatime", "nodiratime", "sync"];

arguments! {
    /// Mounts a file system, and lists it in /etc/fstab.
    ///
    /// It is remounted if it lacks a flag such as `ro` or `noexec`, or if its options in fstab
    /// change. Another device at the mount point is unmounted first. It is tested with tmpfs
    /// and bind mounts, as a lab host has no block devices.
    ///
    /// ```yaml
    /// /srv/scratch:
    ///   mount.mounted:
    ///     - device: tmpfs
    ///     - fstype: tmpfs
    ///     - opts: size=1g,noexec
    ///     - mkmnt: true
    /// ```
    pub struct Mounted {
        /// The mount point.
        name: PathBuf,
        /// What to mount: a device, `UUID=...`, a share, or a folder to bind.
        device: Line,
        /// The type of file system.
        fstype: Word,
        /// Its options, as a list or with commas between them.
        opts: Vec<Line> = vec!["defaults".into()],
        /// Creates the mount point.
        mkmnt: bool = false,
        /// The fifth field in fstab.
        dump: u32 = 0,
        /// The sixth field in fstab.
        pass_num: u32 = 0,
        /// If false, fstab is left alone.
        persist: bool = true,
        /// If false, only fstab is changed.
        mount: bool = true,
        /// Where fstab is.
        config: PathBuf = "/etc/fstab".into(),
    }
}

pub struct Observed {
    point: Located,
    active: Option<Mount>,
    /// What is mounted is surely not `device`.
    is_another: bool,
    fstab: Document,
}

impl Mounted {
    fn wanted(&self) -> Mount {
        let options = self.opts.iter().flat_map(|it| it.split(',')).map(|it| it.trim().to_owned());
        let mut options = Vec::from_iter(options.filter(|option| !option.is_empty()));
        if options.is_empty() {
            options.push("defaults".into());
        }
        let (device, kind) = (self.device.to_string(), self.fstype.to_string());
        Mount {
            device,
            point: shown(&self.name),
            kind,
            options,
            dump: self.dump,
            pass: self.pass_num,
        }
    }

    /// The kernel names a bound folder, an image or a tagged device in other ways than fstab.
    fn is_another(&self, active: &Mount, host: &Observer<'_>) -> Result<bool> {
        let wanted = self.wanted();
        if wanted.has("bind") || wanted.has("rbind") || active.kind == "autofs" {
            return Ok(false);
        }
        let devices = [real_device(&wanted.device, host)?, real_device(&active.device, host)?];
        let are_all = |test: fn(&String) -> bool| devices.iter().all(test);
        let comparable = are_all(|it| it.starts_with("/dev/") && it != "/dev/root")
            || are_all(|it| it.contains(":/") && !it.contains('#'));
        let is_tmpfs = [&wanted.kind, &active.kind].map(|kind| kind == "tmpfs");
        Ok((comparable && devices[0] != devices[1]) || is_tmpfs[0] != is_tmpfs[1])
    }

    fn attach(&self, point: &Located) -> Result<Diff> {
        let mut steps = Steps::default();
        if point.entry.is_none() {
            if !self.mkmnt {
                let name = self.name.display();
                return Err(Failure::missing(format!(
                    "{name} does not exist; `mkmnt: true` makes it"
                )));
            }
            steps.make_parents(point, Some(&Access::default()))?;
            steps.make_folder(&point.path, &Access::default());
        }
        let wanted = self.wanted();
        let mount =
            Command::system("mount").args(["-t", &wanted.kind, "-o", &wanted.options.join(",")]);
        let mount = mount.args(["--source", &wanted.device, "--target"]).arg(&point.path);
        steps.push(Action::assign_with_effects(subject(&point.path), Some(wanted), mount));
        steps.changes.set("mount", true);
        Ok(steps.finish("mount", &self.name))
    }

    fn remount(&self, point: &Located) -> Diff {
        let wanted = self.wanted();
        let options = wanted.options.join(",");
        // With both of these named, mount adds no options of its own from fstab.
        let mount = Command::system("mount").args(["-o", &format!("remount,{options}")]);
        let mount = mount.args(["--source", &wanted.device, "--target"]).arg(&point.path);
        let action = Action::assign(subject(&point.path), Some(wanted), mount);
        Diff::change(
            format!("remount {}", self.name.display()),
            Map::new().with("remount", options),
            vec![action],
        )
    }
}

impl State for Mounted {
    const NAME: &'static str = "mount.mounted";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let is_device = !self.device.is_empty() && !self.device.starts_with('#');
        ensure(is_device, "device", "`device` is not a device")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let point = host.locate(&self.name, LastLink::Follow)?;
        let active = Mount::active(&point.path, host)?;
        let is_another = active.as_ref().map_or(Ok(false), |it| self.is_another(it, host))?;
        Ok(Observed {
            point,
            active,
            is_another,
            fstab: Document::with_parents(&self.config, host)?,
        })
    }

    fn diff(&self, Observed { point, active, is_another, fstab }: Observed) -> Result<Diff> {
        let wanted = self.wanted();
        let listed = |line: &str| Mount::parse(line).filter(|it| it.is_at(&self.name));
        let same_options =
            |it: &Mount| BTreeSet::from_iter(&it.options) == BTreeSet::from_iter(&wanted.options);
        let mut entries = fstab.text_or_nothing().lines().filter_map(listed);
        let has_new_options = self.persist && entries.any(|entry| !same_options(&entry));
        let lacks_flag = |active: &Mount| {
            FLAGS.iter().any(|flag| wanted.has(flag) && !active.has(flag))
                || (wanted.has("rw") && active.has("ro"))
        };
        let diff = match &active {
            _ if !self.mount => Diff::unchanged(format!("{} is listed", wanted.point)),
            None => self.attach(&point)?,
            Some(_) if is_another => unmount(&point.path).and(self.attach(&point)?),
            Some(active) if has_new_options || lacks_flag(active) => self.remount(&point),
            Some(_) => Diff::unchanged(format!("{} is mounted", wanted.point)),
        };
        if !self.persist {
            return Ok(diff);
        }
        let text = with_line(fstab.text_or_nothing(), &wanted.write(), |line| {
            let entry = listed(line)?;
            let (point, options) = (wanted.point.clone(), wanted.options.clone());
            Some(same_options(&entry) && Mount { point, options, ..entry } == wanted)
        });
        Ok(diff.and(fstab.rewrite(&text)?))
    }
}
