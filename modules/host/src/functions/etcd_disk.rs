//! What a host's disk means for etcd: its free space, and the data that other tools left on it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use saltmarsh_model::{Failure, Map};

use super::declare::functions;
use super::file::At;
use crate::{Observer, Result};

functions! {
    /// The bytes that are `free` for an etcd data folder, which need not exist, and the size of its
    /// `database` file. Not in Salt.
    "etcd.space": space(&["path"]), ReadsHost(|_| Map::new().with("free", 0).with("database", 0));
    /// The traces of an etcd other than the one with this data folder: data in the usual places,
    /// and kubeadm's manifest. Not in Salt.
    "etcd.leftovers": leftovers(&["path"]), ReadsHost(|_| Vec::<String>::new());
}

const DATABASE: &str = "member/snap/db";
const MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";
/// kubeadm's data folder. Packages and most guides use a folder in it.
const HOME: &str = "/var/lib/etcd";
/// Debian's package starts a cluster here as it is installed.
const PACKAGED: &str = "/var/lib/etcd/default";
const ELSEWHERE: [&str; 6] = [
    "/var/etcd/data",
    "/var/lib/etcddisk/etcd",
    "/var/lib/k0s/etcd",
    "/var/lib/rancher/k3s/server/db/etcd",
    "/var/lib/rancher/rke2/server/db/etcd",
    "/var/snap/etcd/current",
];

fn space(At { path }: At, _: &Observer<'_>) -> Result<Map> {
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let disk = rustix::fs::statvfs(nearest).map_err(|error| {
        Failure::io(format!("cannot tell the free space in {}", nearest.display()), &error.into())
    })?;
    let database = fs::metadata(path.join(DATABASE)).map_or(0, |file| file.len());
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    Ok(Map::new().with("free", free).with("database", database))
}

fn leftovers(At { path }: At, host: &Observer<'_>) -> Result<Vec<String>> {
    let mut folders: Vec<_> = ELSEWHERE.iter().chain([&HOME]).map(PathBuf::from).collect();
    if host.exists(HOME.as_ref())? {
        let entries = fs::read_dir(HOME).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries =
            entries.map_err(|error| Failure::io(format!("cannot read {HOME}"), &error))?;
        folders.extend(entries.iter().map(|entry| entry.path()).filter(|it| it.is_dir()));
    }
    let own = path.canonicalize().unwrap_or(path);
    folders.retain(|folder| folder.canonicalize().ok().as_ref() != Some(&own));
    folders.retain(|folder| folder != Path::new(PACKAGED) || may_hold_keys(&folder.join(DATABASE)));
    let mut found = Vec::new();
    for trace in folders.iter().map(|folder| folder.join("member")).chain([MANIFEST.into()]) {
        found.extend(host.exists(&trace)?.then(|| trace.display().to_string()));
    }
    found.sort();
    Ok(found)
}

fn may_hold_keys(database: &Path) -> bool {
    match File::open(database) {
        Ok(file) => has_no_keys(&file) != Some(true),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

/// The file is a bbolt database. The later of its first two pages names the page that lists its
/// buckets, and etcd keeps every revision of every key in the bucket `key`.
fn has_no_keys(file: &File) -> Option<bool> {
    const MAGIC: u64 = 0xED0C_DAED;
    const LEAF: u64 = 2;
    const HEADER: u64 = 16;
    let number = |at: u64, width: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..width], at).ok().map(|()| u64::from_le_bytes(bytes))
    };
    let page_size = number(HEADER + 8, 4).filter(|_| number(HEADER, 4) == Some(MAGIC))?;
    let meta = [HEADER, page_size + HEADER].into_iter().max_by_key(|at| number(at + 48, 8))?;
    let buckets = number(meta + 16, 8)?.checked_mul(page_size)?;
    (buckets < file.metadata().ok()?.len() && number(buckets + 8, 2)? == LEAF).then_some(())?;
    for entry in (0..number(buckets + 10, 2)?).map(|place| buckets + HEADER + place * 16) {
        let name = entry + number(entry + 4, 4)?;
        if number(entry + 8, 4)? == 3 && number(name, 3)?.to_le_bytes().starts_with(b"key") {
            // A small bucket has no page of its own, and its entries are counted in place.
            let bucket = name + 3;
            return Some(number(bucket, 8)? == 0 && number(bucket + 16 + 10, 2)? == 0);
        }
    }
    Some(true)
}
