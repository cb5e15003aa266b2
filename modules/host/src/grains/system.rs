//! The kernel, the init system, and the account that the runner has.

use std::env;
use std::path::Path;

use rustix::system::Uname;
use saltmarsh_model::{Map, Value};

use super::{names_in, read};

pub(super) fn add(grains: &mut Map, uname: &Uname) {
    for (grain, value) in [
        ("kernel", uname.sysname()),
        ("kernelrelease", uname.release()),
        ("kernelversion", uname.version()),
        ("nodename", uname.nodename()),
        ("cpuarch", uname.machine()),
    ] {
        grains.set(grain, value.to_string_lossy().as_ref());
    }
    grains.set("kernelparams", kernel_parameters(&read("/proc/cmdline").unwrap_or_default()));
    if let Some(id) = read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id")) {
        grains.set("machine_id", id);
    }
    grains.set("init", init_system());
    if let Some(version) = systemd_version(&uname.machine().to_string_lossy()) {
        grains.set("systemd", Map::new().with("version", version));
    }
    if let Some(selinux) = selinux() {
        grains.set("selinux", selinux);
    }
    add_account(grains);
}

fn kernel_parameters(line: &str) -> Value {
    let pair = |word: &str| match word.split_once('=') {
        Some((name, value)) => vec![Some(name.to_owned()), Some(value.replace('"', ""))],
        None => vec![Some(word.to_owned()), None],
    };
    line.split_whitespace().map(pair).collect()
}

fn init_system() -> &'static str {
    if Path::new("/run/systemd/system").exists() {
        return "systemd";
    }
    match read("/proc/1/comm").as_deref() {
        Some("runit" | "my_init") => "runit",
        Some("supervisord") => "supervisord",
        Some("dumb-init") => "dumb-init",
        Some("tini") => "tini",
        Some("init") if Path::new("/run/initctl").exists() => "sysvinit",
        _ => "unknown",
    }
}

/// systemd's private library has the version in its name, which saves running `systemctl`.
fn systemd_version(machine: &str) -> Option<String> {
    let multiarch = format!("/usr/lib/{machine}-linux-gnu/systemd");
    let folders = [multiarch.as_str(), "/usr/lib64/systemd", "/usr/lib/systemd", "/lib/systemd"];
    folders.into_iter().flat_map(names_in).find_map(|name| {
        let version = name.strip_prefix("libsystemd-shared-")?;
        Some(version.chars().take_while(char::is_ascii_digit).collect())
    })
}

/// As in Salt, a host without SELinux's tools has no such grain.
fn selinux() -> Option<Map> {
    let mode = match read("/sys/fs/selinux/enforce").as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None if Path::new("/usr/sbin/selinuxenabled").exists() => "Disabled",
        None => return None,
    };
    Some(Map::new().with("enabled", mode != "Disabled").with("enforced", mode))
}

fn add_account(grains: &mut Map) {
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let user = name_of("/etc/passwd", uid).or_else(|| env::var("LOGNAME").ok());
    grains.set("uid", uid);
    grains.set("gid", gid);
    grains.set("username", user.unwrap_or_else(|| uid.to_string()));
    grains.set("groupname", name_of("/etc/group", gid).unwrap_or_else(|| gid.to_string()));
    grains.set("shell", env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned()));
    let path = env::var("PATH").unwrap_or_default();
    grains.set("systempath", path.split(':').collect::<Value>());
    grains.set("path", path);
}

fn name_of(database: &str, id: u32) -> Option<String> {
    read(database)?.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(id)).then(|| name.to_owned())
    })
}
