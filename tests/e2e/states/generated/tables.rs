//! fstab, crontabs, /etc/hosts and apt's sources.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::super::{Bench, HOST};
use super::{
    FILES, edit_files, encode, latin1, managed_lines, pick, random, scatter, state, words,
};
use crate::support::Lab;

#[test]
fn fstab() {
    let alikes = ["a_/no/such2_ext4_ro_0_0", "#b_/no/such_ext4_ro", "/no/such_/c_none_bind_# mine"];
    let files = edit_files("mount.mounted", "config", |rng| {
        let own = ["~old_/no/such_ext4_ro_0_0", "old_/no/such/_xfs_ro"];
        let own = &own[..rng.usize(..3)];
        let arguments = json!({
            "name": "/no/such", "device": "new", "fstype": "ext4", "opts": "noexec", "mount": false
        });
        (scatter(rng, own, &alikes), arguments)
    });
    for (before, after) in files {
        let own =
            managed_lines(&before, &after, |it| it.starts_with("old") || it.starts_with("new"));
        assert_eq!(words(&own.join(" ")), ["new", "/no/such", "ext4", "noexec", "0", "0"]);
    }
}

/// A command that writes these bytes.
fn put(path: &str, bytes: &[u8]) -> String {
    let escaped = String::from_iter(bytes.iter().map(|byte| format!("\\{byte:03o}")));
    format!("printf '{escaped}' > {path}\n")
}

impl Bench {
    /// What each command prints, byte for byte.
    fn outputs(&self, commands: impl Iterator<Item = String>) -> Vec<String> {
        let script =
            String::from_iter(commands.map(|it| format!("{it} | od -An -v -tu1; echo ,\n")));
        let byte = |number: &str| char::from(number.parse::<u8>().unwrap());
        self.sh(&script)
            .split_terminator(',')
            .map(|it| it.split_whitespace().map(byte).collect())
            .collect()
    }

    fn settle(&self, states: Map<String, Value>) {
        let sls = format!("#!json\n{}", Value::Object(states));
        self.apply(&sls).assert_exit(0);
        self.apply(&sls).assert_exit(0).assert_changed(HOST, &[]);
    }
}

#[test]
fn crontabs() {
    const USERS: usize = 12;
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&["cron"]);
    bench.sh("apt-get install -qq -y cron");
    let (mut rng, mut script, mut states) = (random(), String::new(), Map::new());
    let alikes = [
        "A~=~b~",
        "5_*_*_*_*_own2~",
        "#note\n# SALT-CRON-IDENTIFIER:job2\n@daily_own --other",
        "#  theirs  SALT-CRON-IDENTIFIER:their\n#DISABLED#1_2_*_*_*_theirs",
    ];
    for index in 0..USERS {
        let own = pick(&mut rng, &["# SALT-CRON-IDENTIFIER:job\n1_*_*_*_*_own", "# other"]);
        let parts = ["# Lines below here are managed by Salt, do not edit", own];
        let text = scatter(&mut rng, &parts, &alikes).replace("SALT-CRON-", "SALT_CRON_");
        script += &put("/root/table", text.as_bytes());
        script += &format!("useradd u{index}; crontab -u u{index} /root/table\n");
        let function = if index % 3 == 0 { "cron.absent" } else { "cron.present" };
        let job =
            json!({"name": "own", "identifier": "job", "minute": 7, "user": format!("u{index}")});
        states.insert(format!("job {index}"), state(function, &job));
    }
    bench.sh(&script);
    let read = || bench.outputs((0..USERS).map(|index| format!("crontab -lu u{index}")));
    let before = read();
    bench.settle(states);
    for (index, (before, after)) in before.iter().zip(read()).enumerate() {
        let own = managed_lines(before, &after, |it| it.ends_with("own") || it.ends_with(":job"));
        let wanted = ["# SALT_CRON_IDENTIFIER:job", "7 * * * * own"];
        assert_eq!(own, wanted[..if index % 3 == 0 { 0 } else { 2 }], "{before:?}");
    }
}

#[test]
fn hosts() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let (mut rng, mut text, mut states) = (random(), String::new(), Map::new());
    for n in 0..FILES {
        let alikes = [format!("10.9.0.{n}_db{n}x_xdb{n}~# db{n}"), format!("#10.0.0.{n}_db{n}")];
        let own = format!("~10.{}.0.{n}_kept{n}_DB{n}~", rng.u8(..2));
        let own = &[own.as_str()][..rng.usize(..2)];
        text += &scatter(&mut rng, own, &[&alikes[0], &alikes[1]]);
        let arguments = json!({"ip": format!("10.0.0.{n}"), "clean": true});
        states.insert(format!("db{n}"), state("host.present", &arguments));
    }
    let mixed = text.split_inclusive('\n').map(|line| encode(&mut rng, &format!("{line}\n")));
    let bytes = Vec::from_iter(mixed.flatten());
    bench.sh(&put("/etc/hosts", &bytes));
    bench.settle(states);
    let (before, after) =
        (latin1(&bytes), bench.outputs(["cat /etc/hosts".into()].into_iter()).concat());
    let own =
        managed_lines(&before, &after, |it| it.starts_with("10.0.") || it.starts_with("10.1."));
    for n in 0..FILES {
        let addresses = |name: String| {
            let has = |line: &&String| words(&line.to_lowercase()).contains(&name.as_str());
            Vec::from_iter(own.iter().filter(has).map(|line| words(line)[0]))
        };
        assert_eq!(addresses(format!("db{n}")), [format!("10.0.0.{n}")]);
        let had_other = words(&before).contains(&format!("kept{n}").as_str());
        assert_eq!(addresses(format!("kept{n}")).len(), usize::from(had_other));
    }
}

#[test]
fn apt_sources() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    let (mut rng, mut script, mut states) = (random(), String::new(), Map::new());
    let (mut paths, mut before) = (Vec::new(), Vec::new());
    for n in 0..FILES {
        let uri = format!("http://r{n}.invalid/a");
        let (extension, text) = if n % 2 == 0 {
            let own = format!("~deb_{uri}_own_main~");
            let others = [format!("deb_{uri}2_s_main_# x"), format!("#~deb-src_{uri}_own_main")];
            ("list", scatter(&mut rng, &[&own, &others[0]], &[&others[1]]))
        } else {
            let other =
                format!("# theirs\nTypes:~deb\nURIs:_{uri}2\nSuites: s\nComponents:_main~\n");
            let own = format!(
                "#  ours\ntypes:_deb\n#note\nURIs:~{uri}~\nX-Name:_a  b\nSuites:_own\nComponents: main\n"
            );
            let parts = if rng.bool() { [own, other] } else { [other, own] };
            ("sources", super::spaced(&mut rng, &parts.join("\n")))
        };
        let path = format!("/etc/apt/sources.list.d/r{n}.{extension}");
        let bytes = encode(&mut rng, &text);
        script += &put(&path, &bytes);
        let function = if n % 8 == 0 { "pkgrepo.absent" } else { "pkgrepo.managed" };
        let name = format!("deb {uri} own main contrib");
        states.insert(path.clone(), state(function, &json!({"name": name})));
        paths.push(path);
        before.push(latin1(&bytes));
    }
    bench.sh(&script);
    bench.settle(states);
    let after = bench.outputs(paths.iter().map(|path| format!("cat {path}")));
    for (before, after) in before.iter().zip(after) {
        let is_ours = |line: &str| match words(line).as_slice() {
            ["deb", _, "own", ..] => true,
            _ => line.starts_with("Components: main") && before.contains("types:"),
        };
        managed_lines(before, &after, is_ours);
    }
    let targets =
        "apt-get indextargets --no-release-info --format '$(SITE) $(RELEASE) $(COMPONENT)'";
    let read = bench.sh(&format!("{targets} | grep 'invalid/a own'"));
    let wanted = (0..FILES).filter(|n| n % 8 != 0).flat_map(|n| {
        ["main", "contrib"].map(|component| format!("http://r{n}.invalid/a own {component}"))
    });
    assert_eq!(BTreeSet::from_iter(read.lines().map(String::from)), wanted.collect());
}
