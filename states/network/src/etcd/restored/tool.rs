//! The program that makes a data folder from a snapshot.

use std::path::Path;

use saltmarsh_model::{Failure, Map};
use saltmarsh_network_modules::{RemoteObserver, Result, host};

use crate::etcd::program;

pub struct Tool {
    pub path: String,
    /// Whether it has `--bump-revision` and `--mark-compacted`, as it does from 3.4.27 and 3.5.10.
    pub can_bump: bool,
}

/// The first two numbers of a version.
fn series(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim().split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
}

impl Tool {
    /// One of the same series as `binary`, beside it or on `PATH`. `made_by` is the snapshot's version.
    pub async fn find(
        host: &dyn RemoteObserver,
        binary: &Path,
        made_by: Option<&str>,
    ) -> Result<Self> {
        let version = program::version(host, binary).await?;
        let wanted = version.as_deref().and_then(series).ok_or_else(|| {
            Failure::missing(format!("{} does not say which version it is", binary.display()))
        })?;
        let (major, minor) = wanted;
        if let Some((of_major, of_minor)) = made_by.and_then(series).filter(|it| *it > wanted) {
            return Err(Failure::new(format!(
                "the snapshot is of etcd {of_major}.{of_minor}, and this host has only {major}.{minor}"
            )));
        }
        let names = match wanted {
            older if older < (3, 5) => &["etcdctl"][..],
            (3, 5) => &["etcdutl", "etcdctl"],
            _ => &["etcdutl"],
        };
        let places = |name: &&str| [host::shown(&binary.with_file_name(name)), (*name).to_owned()];
        for candidate in names.iter().flat_map(places).collect::<Vec<_>>() {
            let path = host::ask(host, "cmd.which", Map::new().with("cmd", candidate)).await?;
            if path.is_null() {
                continue;
            }
            let path = path.to_string();
            let said = host::output(host, &["env", "ETCDCTL_API=3", &path, "version"]).await;
            let said = said.unwrap_or_default();
            if said.split_once("version:").and_then(|(_, it)| series(it)) == Some(wanted) {
                let asked = ["env", "ETCDCTL_API=3", &path, "snapshot", "restore", "--help"];
                let can_bump = host::output(host, &asked).await?.contains("--bump-revision");
                return Ok(Self { path, can_bump });
            }
        }
        Err(Failure::missing(format!(
            "a restore needs {} {major}.{minor}, beside {} or on PATH",
            names[0],
            binary.display()
        )))
    }
}
