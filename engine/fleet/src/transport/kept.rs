//! The folder in which masters that outlive a command have their sockets.
//!
//! Each master has a socket with a name of its own, since it removes that name whenever it exits.
//! A link, named after the host and the way to it, leads later commands to the current one.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_model::Digest;

use super::{session, ssh};
use crate::HostProblem;
use crate::stored::random_hex;

/// Leaves room in a socket's address for its name and ssh's temporary suffix.
const MAX_FOLDER_PATH: usize = 72;
/// A master answers this by itself, without its host.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The place of one host's kept connection.
pub struct Slot {
    folder: PathBuf,
    link: PathBuf,
}

impl Slot {
    /// `route` is a hash of all that decides whom a login reaches, and as whom.
    pub fn open(host: &str, route: Digest) -> Result<Self, HostProblem> {
        let folder = folder();
        let made = DirBuilder::new().mode(0o700).create(&folder);
        if let Some(error) = made.err().filter(|it| it.kind() != ErrorKind::AlreadyExists) {
            return Err(unfit(format!("cannot make {}: {error}", folder.display())));
        }
        ensure_private(&folder).map_err(unfit)?;
        Ok(Self { link: folder.join(format!("{}-{route}", tag(host))), folder })
    }

    pub fn socket(&self) -> Option<PathBuf> {
        fs::read_link(&self.link).ok().map(|name| self.folder.join(name))
    }

    pub fn new_socket(&self) -> Result<PathBuf, HostProblem> {
        random_hex(6).map(|name| self.folder.join(name)).map_err(unfit)
    }

    /// Returns false if another command has filled the slot meanwhile.
    pub fn fill(&self, socket: &Path) -> bool {
        socket.file_name().is_some_and(|name| symlink(name, &self.link).is_ok())
    }

    /// Commands that are using the master go on undisturbed.
    pub async fn retire(&self, socket: &Path) {
        if self.socket().as_deref() == Some(socket) {
            let _ = fs::remove_file(&self.link);
        }
        stop(socket).await;
    }
}

/// Closes this user's kept connections, or only those to the hosts with these ids. One that a
/// command is using closes when that ends. Returns how many there were.
pub async fn close_kept(hosts: Option<&[&str]>) -> Result<usize, String> {
    let folder = folder();
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        entries => entries.map_err(|error| format!("cannot read {}: {error}", folder.display()))?,
    };
    ensure_private(&folder)?;
    let tags = hosts.map(|hosts| HashSet::<String>::from_iter(hosts.iter().map(|it| tag(it))));
    let mut sockets = HashSet::new();
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if tags.as_ref().is_some_and(|it| !it.contains(name.split('-').next().unwrap_or_default()))
        {
            continue;
        }
        if let Ok(socket) = fs::read_link(entry.path()) {
            let _ = fs::remove_file(entry.path());
            sockets.insert(folder.join(socket));
        } else if entry.file_type().is_ok_and(|it| it.is_socket()) {
            sockets.insert(entry.path());
        }
    }
    let mut closed = 0;
    for socket in sockets {
        closed += usize::from(stop(&socket).await);
    }
    Ok(closed)
}

/// Returns whether a master was there.
async fn stop(socket: &Path) -> bool {
    let stopped = tokio::time::timeout(STOP_TIMEOUT, session::stop_master(socket)).await;
    // One that was killed has left its socket behind.
    let _ = fs::remove_file(socket);
    matches!(stopped, Ok(Ok(())))
}

fn tag(host: &str) -> String {
    Digest::of(host).to_string().chars().take(16).collect()
}

fn folder() -> PathBuf {
    let name = format!("saltmarsh-ssh-{}", rustix::process::geteuid().as_raw());
    // After `su` this may still be the folder of the first user.
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let runtime = runtime.filter(|it| ensure_private(it).is_ok());
    let mut folders = runtime.into_iter().chain([std::env::temp_dir()]).map(|it| it.join(&name));
    let suits = |it: &PathBuf| it.is_absolute() && ssh::suits_sockets(it, MAX_FOLDER_PATH);
    folders.find(suits).unwrap_or_else(|| Path::new("/tmp").join(&name))
}

/// Whoever can reach a socket can run commands on its host.
fn ensure_private(folder: &Path) -> Result<(), String> {
    let is_private = |it: fs::Metadata| {
        it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o077 == 0
    };
    match folder.symlink_metadata().is_ok_and(is_private) {
        true => Ok(()),
        false => Err(format!("{} is not a folder that only you can use", folder.display())),
    }
}

fn unfit(cause: String) -> HostProblem {
    HostProblem::unreachable(
        format!("its connection cannot be kept: {cause}"),
        "set XDG_RUNTIME_DIR to a folder of yours with mode 0700, or do without --persist",
    )
}
