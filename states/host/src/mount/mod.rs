//! `mount.*`

pub mod mounted;
pub mod swap;
pub mod unmounted;

mod active;
mod options;

use std::path::Path;

use saltmarsh_host_modules::files::LastLink;
use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::Map;

use crate::Diff;
use crate::changes::shown;
use active::Active;

/// How fstab and the kernel write the characters that would end a field.
const ESCAPES: [(&str, &str); 4] =
    [("\\", "\\134"), (" ", "\\040"), ("\t", "\\011"), ("\n", "\\012")];

/// A line of fstab, or of the kernel's table of mounts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    device: String,
    point: String,
    kind: String,
    options: Vec<String>,
    dump: u32,
    pass: u32,
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace().map(unescape);
        let (device, point, kind) = (fields.next()?, fields.next()?, fields.next()?);
        let mut fields = fields.take_while(|field| !field.starts_with('#'));
        let options =
            fields.next().unwrap_or("defaults".into()).split(',').map(Into::into).collect();
        let mut number = || fields.next().and_then(|it| it.parse().ok()).unwrap_or(0);
        let (dump, pass) = (number(), number());
        (!device.starts_with('#')).then_some(Self { device, point, kind, options, dump, pass })
    }

    fn write(&self) -> String {
        let escape = |field: &String| {
            ESCAPES.iter().fold(field.clone(), |text, (plain, code)| text.replace(plain, code))
        };
        let fields = [&self.device, &self.point, &self.kind, &self.options.join(",")];
        let [device, point, kind, options] = fields.map(escape);
        format!("{device}\t\t{point}\t{kind}\t{options}\t{} {}", self.dump, self.pass)
    }

    fn is_at(&self, point: &Path) -> bool {
        Path::new(&self.point) == point
    }

    fn has(&self, option: &str) -> bool {
        self.options.iter().any(|own| own == option)
    }

    fn is_bind(&self) -> bool {
        self.has("bind") || self.has("rbind")
    }
}

fn unescape(field: &str) -> String {
    ESCAPES.iter().rev().fold(field.to_owned(), |text, (plain, code)| text.replace(code, plain))
}

fn subject(point: &Path) -> String {
    format!("mount {}", point.display())
}

/// The name by which a device can be compared: links such as `UUID=...` are followed.
fn real_device(device: &str, host: &Observer<'_>) -> Result<String> {
    let path = match device.split_once('=') {
        Some((tag @ ("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL"), value)) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), value.trim_matches('"'))
        }
        _ => device.to_owned(),
    };
    if path.starts_with("/dev/") && host.exists(Path::new(&path))? {
        return Ok(shown(&host.locate(Path::new(&path), LastLink::Follow)?.path));
    }
    Ok(device.trim_end_matches('/').to_owned())
}

/// `below` is what stays mounted there.
fn unmount(point: &Path, below: &[Active]) -> Diff {
    let umount = Command::system("umount").arg("--").arg(point);
    let action = Action::assign_with_effects(subject(point), below.to_vec(), umount)
        .changing(Changed::Unmount(point.into()));
    let changes = Map::new().with("umount", true);
    Diff::change(format!("unmount {}", point.display()), changes, vec![action]).destructive()
}
