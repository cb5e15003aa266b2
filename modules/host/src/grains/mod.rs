//! Facts about this host, under Salt's names.
//!
//! They are collected on every connection, so they come from files and system calls alone: no
//! command is run and no name server is asked.

mod distribution;
mod hardware;
mod network;
mod resolver;
mod system;
mod virtualization;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use saltmarsh_model::{Map, Value};
use sha2::{Digest, Sha256};

/// Enough for a hosts file or a routing table of ten thousand lines.
const LARGEST_FILE: u64 = 2 << 20;

/// Never fails: a grain that cannot be found out is left out.
pub fn collect() -> Map {
    let mut grains = Map::new();
    let uname = rustix::system::uname();
    system::add(&mut grains, &uname);
    distribution::add(&mut grains, &uname.machine().to_string_lossy(), &|path| read(path));
    hardware::add(&mut grains);
    virtualization::add(&mut grains, &|path| read(path));
    network::add(&mut grains, &uname.nodename().to_string_lossy());
    add_salt_version(&mut grains);
    grains
}

/// The grain `server_id`: a number that stays the same for a host id, and is the one Salt gives.
pub fn server_id(id: &str) -> u32 {
    let [.., a, b, c, d]: [u8; 32] = Sha256::digest(id).into();
    u32::from_be_bytes([a, b, c, d]) % (1 << 31)
}

/// Formulas choose their syntax by these, so they name the Salt whose behaviour is followed.
fn add_salt_version(grains: &mut Map) {
    grains.set("saltversion", "3008.4");
    grains.set("saltversioninfo", vec![3008, 4]);
    grains.set("saltpath", "/opt/saltstack/salt/lib/python3.11/site-packages/salt");
    let python: Vec<Value> = vec![3.into(), 11.into(), 2.into(), "final".into(), 0.into()];
    grains.set("pythonversion", python);
}

/// Gives the text of a file of the host. Tests put other systems' files behind it.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

fn read(path: impl AsRef<Path>) -> Option<String> {
    read_start(path, LARGEST_FILE)
}

/// Does not wait, even if the path is a FIFO.
fn read_start(path: impl AsRef<Path>, length: u64) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_ref(), flags, Mode::empty()).ok()?);
    let mut bytes = Vec::with_capacity(4096);
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// The sorted names in a folder.
fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
fn files_of<'a>(files: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |wanted| files.iter().find(|(path, _)| *path == wanted).map(|(_, text)| (*text).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_id_is_the_one_salt_gives() {
        assert_eq!(server_id("h1"), 1_209_159_227);
    }

    #[test]
    fn a_fifo_in_place_of_a_file_does_not_block() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("hosts");
        rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, Mode::RUSR).unwrap();
        assert_eq!(read(&fifo).as_deref(), Some(""));
    }
}
