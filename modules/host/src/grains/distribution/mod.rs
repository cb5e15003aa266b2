//! Which distribution this is, from os-release and lsb-release.

use std::collections::HashMap;

use saltmarsh_model::{Map, Value};

use super::Files;

#[cfg(test)]
mod tests;

/// The `os` grain by os-release's ID, where it is not simply NAME without the word Linux.
const NAMES: &[(&str, &str)] = &[
    ("alinux", "Alinux"),
    ("almalinux", "AlmaLinux"),
    ("amzn", "Amazon"),
    ("cloudlinux", "CloudLinux"),
    ("linuxmint", "Mint"),
    ("ol", "OEL"),
    ("photon", "VMware Photon OS"),
    ("pop", "Pop"),
    ("rhel", "RedHat"),
    ("scientific", "ScientificLinux"),
];

/// Each family, with the values of ID or ID_LIKE that put a distribution in it.
const FAMILIES: &[(&str, &[&str])] = &[
    ("Debian", &["debian", "ubuntu"]),
    ("RedHat", &["rhel", "fedora", "centos", "amzn", "photon", "openEuler", "altlinux"]),
    ("Suse", &["suse", "opensuse", "sles"]),
    ("Arch", &["arch"]),
    ("Alpine", &["alpine"]),
    ("Gentoo", &["gentoo"]),
];

/// The assignments in a file such as os-release.
struct Release(HashMap<String, String>);

impl Release {
    fn parse(text: &str) -> Self {
        let assignments = text.lines().filter_map(|line| line.trim().split_once('='));
        let unquote = |value: &str| value.trim_matches(['"', '\'']).replace('\\', "");
        Self(assignments.map(|(key, value)| (key.to_owned(), unquote(value))).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn family(&self) -> Option<&'static str> {
        let ids = [self.get("ID"), self.get("ID_LIKE")].into_iter().flatten();
        let family_of = |id| FAMILIES.iter().find(|(_, ids)| ids.contains(&id));
        ids.flat_map(str::split_whitespace).find_map(family_of).map(|(family, _)| *family)
    }

    fn full_name(&self) -> &str {
        match self.get("NAME") {
            Some("openSUSE Leap") => "Leap",
            name => name.unwrap_or("Linux"),
        }
    }

    fn short_name(&self) -> String {
        if self.family() == Some("Suse") {
            return "SUSE".to_owned();
        }
        match NAMES.iter().find(|(id, _)| Some(*id) == self.get("ID")) {
            Some((_, name)) => (*name).to_owned(),
            None => self.full_name().replace(" GNU/Linux", "").replace(" Linux", ""),
        }
    }
}

pub(super) fn add(grains: &mut Map, machine: &str, files: Files<'_>) {
    let text = files("/etc/os-release").or_else(|| files("/usr/lib/os-release"));
    let os = Release::parse(&text.unwrap_or_default());
    let lsb = lsb_release(&os, files);
    for key in ["ID", "RELEASE", "CODENAME", "DESCRIPTION"] {
        if let Some(value) = lsb.get(&format!("DISTRIB_{key}")) {
            grains.set(format!("lsb_distrib_{}", key.to_lowercase()), value);
        }
    }

    let name = os.short_name();
    let family = os.family().unwrap_or(&name);
    let release = release(&os, &lsb, files);
    grains.set("os", &name);
    grains.set("os_family", family);
    grains.set("osfullname", os.full_name());
    grains.set("oscodename", codename(&os, &lsb));
    grains.set(
        "osarch",
        if family == "Debian" { dpkg_architecture(machine, files) } else { machine },
    );
    grains.set("osrelease", &release);
    if !release.is_empty() {
        add_release_parts(grains, &name, os.full_name(), &release);
    }
}

/// Where there is no lsb-release, its values come from os-release.
fn lsb_release(os: &Release, files: Files<'_>) -> Release {
    let mut lsb = Release::parse(&files("/etc/lsb-release").unwrap_or_default());
    if lsb.get("DISTRIB_ID").is_none() {
        let mut codename = os.get("VERSION_CODENAME").or(os.get("PRETTY_NAME"));
        if matches!(os.get("ID"), Some("rocky" | "almalinux")) {
            codename = codename.and_then(in_parentheses).or(codename);
        }
        let values =
            [("ID", os.get("NAME")), ("RELEASE", os.get("VERSION_ID")), ("CODENAME", codename)];
        let known =
            |(key, value): (_, Option<&str>)| Some((format!("DISTRIB_{key}"), value?.into()));
        lsb.0.extend(values.into_iter().filter_map(known));
    }
    lsb
}

fn release(os: &Release, lsb: &Release, files: Files<'_>) -> String {
    // The os-release of CentOS Linux has only the major version.
    let centos = || {
        let text = (os.get("NAME")? == "CentOS Linux").then(|| files("/etc/centos-release"))??;
        let is_version = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
        text.split_whitespace().find(is_version).map(str::to_owned)
    };
    centos()
        .or_else(|| lsb.get("DISTRIB_RELEASE").or(os.get("VERSION_ID")).map(str::to_owned))
        .or_else(|| files("/etc/debian_version"))
        .unwrap_or_default()
}

fn codename<'a>(os: &'a Release, lsb: &'a Release) -> &'a str {
    lsb.get("DISTRIB_CODENAME")
        .filter(|name| !name.contains("Red Hat"))
        .or_else(|| os.get("VERSION").and_then(in_parentheses))
        .unwrap_or_default()
}

fn in_parentheses(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn add_release_parts(grains: &mut Map, name: &str, full_name: &str, release: &str) {
    let number_or_text = |part: &str| part.parse::<u64>().map_or_else(|_| part.into(), Value::from);
    grains.set("osrelease_info", release.split('.').map(number_or_text).collect::<Value>());
    let major = release.split('.').next().unwrap_or_default();
    if let Ok(major) = major.parse::<u64>() {
        grains.set("osmajorrelease", major);
    }
    let finger = match name {
        "Debian" | "Raspbian" | "AlmaLinux" => format!("{name}-{major}"),
        "Ubuntu" | "Pop" | "NixOS" => format!("{full_name}-{release}"),
        _ => format!("{full_name}-{major}"),
    };
    grains.set("osfinger", finger);
}

/// What `dpkg --print-architecture` says. A 64-bit kernel may run a 32-bit system.
fn dpkg_architecture<'a>(machine: &'a str, files: Files<'_>) -> &'a str {
    // dpkg's list of architectures, where it has one, starts with its own.
    let listed = files("/var/lib/dpkg/arch");
    let is_native = |name: &str| match &listed {
        Some(list) => list.lines().next() == Some(name),
        None => files(&format!("/var/lib/dpkg/info/libc6:{name}.list")).is_some(),
    };
    match machine {
        "x86_64" if is_native("i386") => "i386",
        "x86_64" => "amd64",
        "aarch64" if is_native("armhf") => "armhf",
        "aarch64" => "arm64",
        "i386" | "i486" | "i586" | "i686" => "i386",
        "armv6l" | "armv7l" | "armv8l" => "armhf",
        "ppc64le" => "ppc64el",
        "loongarch64" => "loong64",
        other => other,
    }
}
