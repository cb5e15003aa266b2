use std::collections::BTreeMap;

use serde::Deserialize;

use super::*;
use crate::grains::files_of;

/// A distribution's release files, and the grains that Salt 3008.4 derives from them.
#[derive(Deserialize)]
struct Recorded {
    files: HashMap<String, String>,
    grains: serde_json::Map<String, serde_json::Value>,
}

#[test]
fn distributions_get_the_grains_that_salt_gives_them() {
    let table: BTreeMap<String, Recorded> =
        serde_json::from_str(include_str!("recorded.json")).unwrap();
    for (name, recorded) in table {
        let mut grains = Map::new();
        add(&mut grains, "x86_64", &|path| recorded.files.get(path).cloned());
        for (grain, expected) in recorded.grains {
            let found = serde_json::to_value(grains.field(&grain)).unwrap();
            assert_eq!(found, expected, "{grain} of {name}");
        }
    }
}

#[test]
fn osarch_is_the_package_managers_name() {
    let debian = ("/etc/os-release", "ID=debian");
    let table: [(&[_], _, _); 5] = [
        (&[debian], "x86_64", "amd64"),
        (&[debian, ("/var/lib/dpkg/arch", "amd64\ni386")], "x86_64", "amd64"),
        (&[debian], "aarch64", "arm64"),
        (&[debian, ("/var/lib/dpkg/info/libc6:armhf.list", "/.")], "aarch64", "armhf"),
        (&[("/usr/lib/os-release", "ID=fedora")], "aarch64", "aarch64"),
    ];
    for (files, machine, expected) in table {
        let mut grains = Map::new();
        add(&mut grains, machine, &files_of(files));
        assert_eq!(grains.field("osarch"), Some(&expected.into()), "{files:?}");
    }
}
