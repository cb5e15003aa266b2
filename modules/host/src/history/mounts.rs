//! What the kernel has mounted at a path, and what it swaps to. fstab is an ordinary file.

use std::path::Path;

use saltmarsh_model::lossless;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kinds::{Back, Changed, Impact, Kind, Way, read};
use crate::process::Command;
use crate::{Action, Observer, Result};

/// Their contents are lost when they are unmounted.
const IN_MEMORY: [&str; 2] = ["tmpfs", "ramfs"];
/// The flags that a remount keeps unless it is given their opposites.
const FLAGS: [(&str, &str); 7] = [
    ("noexec", "exec"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noatime", "atime"),
    ("nodiratime", "diratime"),
    ("nosymfollow", "symfollow"),
    ("sync", "async"),
];

pub struct Mounts;
pub struct Swap;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mount {
    /// For a loop device, its file.
    device: String,
    kind: String,
    /// The folder of the file system that shows at the mount point.
    root: String,
    /// The options of this mount, and those of its file system.
    flags: String,
    options: String,
}

/// What is mounted at one point, the uppermost last.
#[derive(Serialize, Deserialize)]
struct Stack {
    mounts: Vec<Mount>,
    /// For each, another path that shows the same, and so can be bound.
    #[serde(rename = "hint")]
    sources: Vec<Option<String>>,
}

pub fn impact(point: &Path, unmounts: bool, host: &Observer<'_>) -> Result<Impact> {
    let name = lossless::path_to_text(point);
    let mut impact = Impact::on(&Mounts, [&name]);
    if unmounts && read::<Stack>(&Mounts.look(&name, host)?)?.holds_only_copy(point, host)? {
        impact.lasting = Some(format!("discard the files in {}", point.display()));
    }
    Ok(impact)
}

impl Stack {
    fn holds_only_copy(&self, point: &Path, host: &Observer<'_>) -> Result<bool> {
        let is_in_memory = self.mounts.last().is_some_and(|it| IN_MEMORY.contains(&&*it.kind));
        Ok(is_in_memory
            && self.sources.last().is_some_and(Option::is_none)
            && !host.walk(point, Some(1))?.is_empty())
    }
}

fn unescape(field: &str) -> String {
    let codes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    codes.iter().fold(field.to_owned(), |text, (code, plain)| text.replace(code, plain))
}

/// A line of mountinfo: the number of its file system, its mount point, and the rest.
fn parse(line: &str) -> Option<(String, String, Mount)> {
    let (own, shared) = line.split_once(" - ")?;
    let fields = |text: &str| Vec::from_iter(text.split(' ').map(unescape));
    let [_, _, number, root, point, flags] = fields(own).first_chunk()?.clone();
    let [kind, device, options] = fields(shared).first_chunk()?.clone();
    Some((number, point, Mount { device, kind, root, flags, options }))
}

fn stack(point: &str, host: &Observer<'_>) -> Result<Stack> {
    let text =
        |path: &str| host.read_file(path.as_ref()).map(|it| it.map(|it| lossless::decode(&it)));
    let table = text("/proc/self/mountinfo")?.unwrap_or_default();
    let table = Vec::from_iter(table.lines().filter_map(parse));
    let mut stack = Stack { mounts: Vec::new(), sources: Vec::new() };
    for (place, (number, _, mount)) in table.iter().enumerate().filter(|it| it.1.1 == point) {
        let source = |(_, at, other): &(_, String, Mount)| {
            let inner = Path::new(&mount.root).strip_prefix(&other.root).ok()?;
            Some(lossless::path_to_text(Path::new(at).join(inner).components().as_path()))
        };
        stack.sources.push(table[..place].iter().filter(|it| it.0 == *number).find_map(source));
        let image = match mount.device.strip_prefix("/dev/loop") {
            Some(number) => text(&format!("/sys/block/loop{number}/loop/backing_file"))?,
            None => None,
        };
        let device = image.map_or(mount.device.clone(), |it| it.trim_end().to_owned());
        stack.mounts.push(Mount { device, ..mount.clone() });
    }
    Ok(stack)
}

impl Mount {
    fn is_of(&self, other: &Self) -> bool {
        (&self.device, &self.kind, &self.root) == (&other.device, &other.kind, &other.root)
    }

    /// The last word counts, so a read-only mount of a writable file system stays read-only.
    fn all_options(&self) -> String {
        format!("{},{}", self.options, self.flags)
    }

    fn attach(&self, source: Option<&str>) -> Command {
        let mount = Command::system("mount");
        let is_plain = self.device.starts_with('/') && !self.device.starts_with("//")
            || ["tmpfs", "ramfs", "hugetlbfs", "overlay", "nfs", "nfs4"].contains(&&*self.kind);
        match source {
            Some(source) => mount.args(["-o", &format!("bind,{}", self.flags), "--source", source]),
            None if is_plain && !self.kind.starts_with("fuse") => {
                mount.args(["-t", &self.kind, "-o", &self.all_options(), "--source", &self.device])
            }
            // The kernel does not show all that a helper needs, such as credentials. fstab does.
            None => mount,
        }
    }

    fn remount(&self, now: &Self) -> Command {
        let (own, other) = (self.all_options(), now.all_options());
        let has = |all: &str, start: &str| all.split(',').any(|it| it.starts_with(start));
        let mut words = vec!["remount"];
        words
            .extend(FLAGS.iter().filter(|it| has(&other, it.0) && !has(&own, it.0)).map(|it| it.1));
        if self.options == now.options {
            words.extend(["bind", &self.flags]);
        } else {
            // A tmpfs does not show the size that it has by default.
            let is_default = self.kind == "tmpfs" && has(&other, "size=") && !has(&own, "size=");
            words.extend(is_default.then_some("size=50%").into_iter().chain([&*own]));
        }
        Command::system("mount").args(["-o", &words.join(","), "--source", &self.device])
    }
}

impl Kind for Mounts {
    fn name(&self) -> &'static str {
        "mount"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        host.setting(&self.describe(name), || Ok(json!(stack(name, host)?)))
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        for back in all {
            let (subject, point) = (self.describe(&back.name), lossless::text_to_path(&back.name));
            let (was, now) = back.values::<Stack>()?;
            let common = was.mounts.iter().zip(&now.mounts).take_while(|(a, b)| a.is_of(b)).count();
            if now.mounts.len() > common && now.holds_only_copy(&point, host)? {
                way.left
                    .push(format!("{} stays mounted, as its files would be lost", point.display()));
                continue;
            }
            if was.mounts.is_empty() && way.files.get(&point) == Some(&false) && point.is_dir() {
                way.removed.extend(host.walk(&point, Some(1))?.into_iter().map(|it| it.0));
            }
            let mut add = |command: Command, verb: &str| {
                let (subject, value) = (subject.clone(), back.was.clone());
                way.changes.push((subject.clone(), verb.into()));
                if verb == "unmount" {
                    let action = Action::assign_with_effects(subject, value, command.arg(&point));
                    way.actions.push(action.changing(Changed::Unmount(point.clone())));
                    way.destructive = true;
                } else {
                    let command = command.arg("--target").arg(&point);
                    let action = Action::assign_with_effects(subject, value, command);
                    way.later.push(action.changing(Changed::Mount(point.clone())));
                }
            };
            (common..now.mounts.len())
                .for_each(|_| add(Command::system("umount").arg("--"), "unmount"));
            // Only the uppermost can be remounted.
            let top = was.mounts.iter().zip(&now.mounts).take(common).next_back();
            if let Some((was, now)) = top.filter(|(was, now)| was != now) {
                add(was.remount(now), "remount");
            }
            for (mount, source) in was.mounts.iter().zip(&was.sources).skip(common) {
                add(mount.attach(source.as_deref()), "mount");
            }
        }
        Ok(())
    }
}

impl Kind for Swap {
    fn name(&self) -> &'static str {
        "swap"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        host.setting(&self.describe(name), || {
            let table = host.ask(&Command::system("cat").arg("/proc/swaps"))?;
            let is_ours =
                |line: &str| line.split_whitespace().next().is_some_and(|it| unescape(it) == name);
            Ok(table.lines().any(is_ours).into())
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, _: &Observer<'_>) -> Result<()> {
        for Back { name, was, .. } in all {
            let program = if was == true { "swapon" } else { "swapoff" };
            let action = Action::assign(
                self.describe(name),
                was.clone(),
                Command::system(program).args(["--", name]),
            );
            way.actions.push(action.changing(Changed::Swap(name.clone())));
            way.changes.push((self.describe(name), program.into()));
        }
        Ok(())
    }
}
