//! A backup before it is encrypted: a tar archive of `manifest.json`, `snapshot.db` and `files/`.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};

use crate::Result;

const FORMAT: u64 = 1;
const MANIFEST: &str = "manifest.json";
const SNAPSHOT: &str = "snapshot.db";

#[derive(Clone, Serialize, Deserialize)]
pub struct KeptFile {
    pub path: PathBuf,
    pub user: String,
    pub group: String,
    /// In octal.
    pub mode: String,
    #[serde(skip)]
    pub contents: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    /// Such as 2030-01-31T12:00:00Z.
    pub made: String,
    /// The host that the files are from.
    pub host: String,
    /// In hex.
    cluster: String,
    pub etcd_version: String,
    pub files: Vec<KeptFile>,
}

pub struct Backup {
    pub manifest: Manifest,
    pub snapshot: Vec<u8>,
}

impl KeptFile {
    /// Whether a file can have this path in a backup.
    pub fn may_be_at(path: &Path) -> bool {
        let is_plain = |part| matches!(part, Component::RootDir | Component::Normal(_));
        path.is_absolute() && path.file_name().is_some() && path.components().all(is_plain)
    }

    fn entry(&self) -> PathBuf {
        Path::new("files").join(self.path.strip_prefix("/").unwrap_or(&self.path))
    }
}

impl Manifest {
    pub fn new(host: &str, cluster: u64, etcd_version: String, files: Vec<KeptFile>) -> Self {
        let now = time::OffsetDateTime::now_utc();
        let (hour, minute, second) = now.to_hms();
        let made = format!("{}T{hour:02}:{minute:02}:{second:02}Z", now.date());
        let (host, cluster) = (host.to_owned(), format!("{cluster:x}"));
        Self { format: FORMAT, made, host, cluster, etcd_version, files }
    }

    pub fn cluster(&self) -> Option<u64> {
        u64::from_str_radix(&self.cluster, 16).ok()
    }
}

impl Backup {
    /// How every age file starts.
    pub const ENCRYPTED: &[u8] = b"age-encryption.org/";

    /// Whether this is a backup that someone has decrypted.
    pub fn is_archive(file: &[u8]) -> bool {
        file.get(257..262) == Some(b"ustar")
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let pack = || {
            let mut archive = tar::Builder::new(Vec::new());
            let mut add = |path: &Path, contents: &[u8]| {
                let mut header = tar::Header::new_gnu();
                header.set_size(contents.len() as u64);
                // Whoever unpacks it by hand must not leave keys for others to read.
                header.set_mode(0o600);
                header.set_uid(0);
                header.set_gid(0);
                header.set_mtime(now);
                archive.append_data(&mut header, path, contents)
            };
            add(Path::new(MANIFEST), &serde_json::to_vec_pretty(&self.manifest)?)?;
            add(Path::new(SNAPSHOT), &self.snapshot)?;
            self.manifest.files.iter().try_for_each(|file| add(&file.entry(), &file.contents))?;
            archive.into_inner()
        };
        pack().map_err(|error| Failure::io("cannot pack the backup", &error))
    }

    /// A failure reads like "it is damaged".
    pub fn unpack(archive: &[u8]) -> Result<Self> {
        let mut entries =
            entries(archive).map_err(|_| Failure::new("it is no whole tar archive"))?;
        let mut take = |name: &Path| {
            entries.remove(name).ok_or_else(|| Failure::new(format!("it lacks {}", name.display())))
        };
        let damaged = |_| Failure::new(format!("its {MANIFEST} is damaged"));
        let manifest: serde_json::Value =
            serde_json::from_slice(&take(Path::new(MANIFEST))?).map_err(damaged)?;
        let format = manifest.get("format").cloned().unwrap_or_default();
        if format != FORMAT {
            return Err(Failure::new(format!(
                "it is of format {format}, and this saltmarsh reads only format {FORMAT}"
            )));
        }
        let mut manifest: Manifest = serde_json::from_value(manifest).map_err(damaged)?;
        for file in &mut manifest.files {
            if !KeptFile::may_be_at(&file.path) {
                return Err(Failure::new(format!("it names the path {}", file.path.display())));
            }
            file.contents = take(&file.entry())?;
        }
        Ok(Self { manifest, snapshot: take(Path::new(SNAPSHOT))? })
    }
}

fn entries(archive: &[u8]) -> io::Result<HashMap<PathBuf, Vec<u8>>> {
    let mut found = HashMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let (mut entry, mut contents) = (entry?, Vec::new());
        if entry.read_to_end(&mut contents)? as u64 != entry.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let path = entry.path()?;
        found.insert(path.strip_prefix(".").unwrap_or(&path).to_owned(), contents);
    }
    Ok(found)
}
