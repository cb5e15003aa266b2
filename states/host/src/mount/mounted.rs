use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, LastLink, Located};
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::{Active, Mount, subject, unmount};
use crate::arguments::{Line, Validation, Word, choice, ensure};
use crate::changes::shown;
use crate::editing::{Document, Steps, with_line};
use crate::{Diff, State};

/// The file systems that have no device to tell them by.
const VIRTUAL: [&str; 4] = ["tmpfs", "ramfs", "overlay", "hugetlbfs"];

arguments! {
    /// Mounts a file system, and lists it in /etc/fstab.
    ///
    /// It is remounted if a flag such as `ro` or `exec`, or a tmpfs's `size`, is not as given, or
    /// if its options in fstab change. Another device, image, subvolume or bound folder at the
    /// mount point is unmounted first.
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
        /// The fields by which its line in fstab is known. `auto` is the mount point.
        match_on: Vec<Field>,
    }
}

choice! { Field { Auto = "auto", Name = "name", Device = "device", Kind = "fstype", Options = "opts" } }

pub struct Observed {
    point: Located,
    /// The uppermost is last.
    active: Vec<Active>,
    /// What is mounted is surely not `device`.
    is_another: bool,
    /// In bytes, as the size of a tmpfs may be a share of it.
    memory: u64,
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

    fn is_another(&self, active: &Active, host: &Observer<'_>) -> Result<bool> {
        let (wanted, own) = (self.wanted(), &active.mount);
        if own.kind == "autofs" {
            return Ok(false);
        }
        let is_another = if wanted.is_bind() {
            !active.binds(&wanted.device, host)?
        } else {
            let is_virtual = VIRTUAL.contains(&&*own.kind) || VIRTUAL.contains(&&*wanted.kind);
            let subvolumes =
                [&wanted, own].map(|it| it.value("subvol").map(|it| it.trim_matches('/')));
            active.is_from(&wanted.device, host)? == Some(false)
                || is_virtual && own.kind != wanted.kind
                || matches!(subvolumes, [Some(wanted), Some(own)] if wanted != own)
        };
        // What is there must not be unmounted for something that cannot take its place.
        let is_path = wanted.device.starts_with('/') && !wanted.device.starts_with("//");
        if is_another && is_path && !host.exists(Path::new(&wanted.device))? {
            return Err(Failure::missing(format!("{} does not exist", wanted.device)));
        }
        Ok(is_another)
    }

    /// What is mounted at the point once this is, on top of `below`.
    fn on_top_of(&self, below: &[Active]) -> Vec<Active> {
        [below, &[Active::planned(self.wanted())]].concat()
    }

    fn attach(&self, point: &Located, below: &[Active]) -> Result<Diff> {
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
        steps.push(
            Action::assign_with_effects(subject(&point.path), self.on_top_of(below), mount)
                .changing(Changed::Mount(point.path.clone())),
        );
        steps.changes.set("mount", true);
        Ok(steps.finish("mount", &self.name))
    }

    fn remount(&self, point: &Located, below: &[Active]) -> Diff {
        let wanted = self.wanted();
        let options = wanted.options.join(",");
        // With both of these named, mount adds no options of its own from fstab.
        let mount = Command::system("mount").args(["-o", &format!("remount,{options}")]);
        let mount = mount.args(["--source", &wanted.device, "--target"]).arg(&point.path);
        let action = Action::assign(subject(&point.path), self.on_top_of(below), mount)
            .changing(Changed::Mount(point.path.clone()));
        Diff::change(
            format!("remount {}", self.name.display()),
            Map::new().with("remount", options),
            vec![action],
        )
    }
}

fn memory(host: &Observer<'_>) -> Result<u64> {
    let table = host.read_file(Path::new("/proc/meminfo"))?.unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let total = table.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let kibibytes = total.and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    Ok(kibibytes.unwrap_or(0) * 1024)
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
        let active = if self.mount { Active::at(&point.path, host)? } else { Vec::new() };
        let is_another = active.last().map_or(Ok(false), |it| self.is_another(it, host))?;
        let (memory, fstab) = (memory(host)?, Document::with_parents(&self.config, host)?);
        Ok(Observed { point, active, is_another, memory, fstab })
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let Observed { point, active, is_another, memory, fstab } = observed;
        let wanted = self.wanted();
        // Swap areas have no mount point of their own.
        let is_here = |it: &Mount| it.is_at(&self.name) || it.is_at(&point.path);
        let fields = if self.match_on.is_empty() { &[Field::Auto] } else { &self.match_on[..] };
        let is_ours = |it: &Mount| {
            fields.iter().all(|field| match field {
                Field::Auto => is_here(it) && (it.kind != "swap" || it.device == wanted.device),
                Field::Name => is_here(it),
                Field::Device => it.device == wanted.device,
                Field::Kind => it.kind == wanted.kind,
                Field::Options => it.options == wanted.options,
            })
        };
        let listed = |line: &str| Mount::parse(line).filter(is_ours);
        let same_options =
            |it: &Mount| BTreeSet::from_iter(&it.options) == BTreeSet::from_iter(&wanted.options);
        let entries = Vec::from_iter(fstab.text_or_nothing().lines().filter_map(listed));
        let is_stale = |active: &Mount| {
            let has_new_options = match entries.as_slice() {
                [] => wanted.has_more_than(active),
                entries => !entries.iter().all(same_options),
            };
            active.kind != "autofs"
                && (self.persist && has_new_options || wanted.is_unmet_by(active, memory))
        };
        let diff = match active.split_last() {
            _ if !self.mount => Diff::unchanged(format!("{} is listed", wanted.point)),
            None => self.attach(&point, &[])?,
            Some((_, below)) if is_another => {
                unmount(&point.path, below).and(self.attach(&point, below)?)
            }
            Some((Active { mount: own, .. }, below)) => {
                let mut diff = Diff::unchanged(format!("{} is mounted", wanted.point));
                if is_stale(own) {
                    diff = self.remount(&point, below);
                }
                let mut steps = Steps::default();
                if let Some(entry) = &point.entry {
                    steps.changes =
                        steps.set_access(&point.path, entry, &wanted.access_unmet_by(own));
                }
                diff.and(steps.finish("update", &self.name))
            }
        };
        if !self.persist {
            return Ok(diff);
        }
        let text = with_line(fstab.text_or_nothing(), &wanted.write(), |line| {
            let entry = listed(line)?;
            let (point, options) = (wanted.point.clone(), wanted.options.clone());
            Some(
                is_here(&entry)
                    && same_options(&entry)
                    && Mount { point, options, ..entry } == wanted,
            )
        });
        Ok(diff.and(fstab.rewrite(&text)?))
    }
}
