//! A path's POSIX access control lists, as `setfacl --set` reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::lossless;
use serde_json::Value;

use super::kinds::{Back, Changed, Impact, Kind, Way, gone};
use crate::files::{self, LastLink, extended};
use crate::process::Command;
use crate::{Action, Observer, Result};

/// The one setting under which a dry run has all the lists that it has planned.
const SETTING: &str = "access control lists";
const PATHS_PER_COMMAND: usize = 200;

type Planned = Arc<BTreeMap<String, Value>>;

pub struct Acl;

pub fn impact(paths: &[PathBuf], recurse: bool, host: &Observer<'_>) -> Result<Impact> {
    let mut all = paths.to_vec();
    for folder in paths.iter().filter(|it| recurse && it.is_dir()) {
        let below = host.walk(folder, None)?.into_iter();
        all.extend(below.filter(|it| !matches!(it.1.kind, files::Kind::Link(_))).map(|it| it.0));
    }
    Ok(Impact::on(&Acl, all.iter().map(lossless::path_to_text)))
}

fn rights(bits: u32) -> String {
    [(4, 'r'), (2, 'w'), (1, 'x')]
        .map(|(bit, it)| if bits & bit == 0 { '-' } else { it })
        .iter()
        .collect()
}

/// The kernel's form is a version, and then a tag, rights and an id for each entry.
fn entries(prefix: &str, stored: &[u8]) -> Vec<String> {
    let entry = |bytes: &[u8]| {
        let [tag, _, bits, _, id @ ..] = <[u8; 8]>::try_from(bytes).ok()?;
        let id = u32::from_le_bytes(id);
        let who = match tag {
            0x01 => "u:".into(),
            0x02 => format!("u:{id}"),
            0x04 => "g:".into(),
            0x08 => format!("g:{id}"),
            0x10 => "m:".into(),
            _ => "o:".into(),
        };
        Some(format!("{prefix}{who}:{}", rights(bits.into())))
    };
    stored.get(4..).unwrap_or_default().chunks(8).filter_map(entry).collect()
}

fn planned(host: &Observer<'_>) -> Result<Planned> {
    host.setting(SETTING, || Ok(Planned::default()))
}

impl Kind for Acl {
    fn name(&self) -> &'static str {
        "acl"
    }

    fn describe(&self, name: &str) -> String {
        format!("the ACL of {}", lossless::text_to_path(name).display())
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let path = lossless::text_to_path(name);
        // A path that has become a link, or leads through one, is not the one that was changed.
        let found = host.locate(&path, LastLink::Follow).ok().filter(|it| it.path == path);
        let Some(mode) = found.and_then(|it| it.entry).map(|it| it.mode) else { return Ok(gone()) };
        if let Some(value) = planned(host)?.get(name) {
            return Ok(value.clone());
        }
        let stored = BTreeMap::from_iter(extended::read(&path));
        let by_mode = [("u", 6), ("g", 3), ("o", 0)]
            .map(|(who, at)| format!("{who}::{}", rights(mode >> at)));
        let mut all =
            stored.get("system.posix_acl_access").map_or(by_mode.into(), |it| entries("", it));
        all.extend(
            stored.get("system.posix_acl_default").into_iter().flat_map(|it| entries("d:", it)),
        );
        Ok(all.join(",").into())
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let (mut planned, mut alike) = (planned(host)?, BTreeMap::<_, Vec<_>>::new());
        for Back { name, was, .. } in all.iter().filter(|it| it.now != gone()) {
            let Some(list) = was.as_str() else { continue };
            alike.entry(list).or_default().push(lossless::text_to_path(name));
            Arc::make_mut(&mut planned).insert(name.clone(), was.clone());
            way.changes.push((self.describe(name), format!("set to {list}")));
        }
        for (list, paths) in alike {
            for paths in paths.chunks(PATHS_PER_COMMAND) {
                let set = ["--physical", "--remove-default", &format!("--set={list}"), "--"];
                let command = Command::system("setfacl").args(set).args(paths);
                let action = Action::assign(SETTING.into(), Arc::clone(&planned), command);
                way.actions
                    .push(action.changing(Changed::Acl { paths: paths.into(), recurse: false }));
            }
        }
        Ok(())
    }
}
