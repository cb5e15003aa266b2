//! apt on hosts where something is amiss: a dead repository, an interrupted dpkg, an old package.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::Lab;

/// `deb NAME VERSION [SCRIPT]` builds /srv/NAME_VERSION.deb, which runs SCRIPT when configured.
const DEB: &str = r#"
    deb() {
      rm -rf /tmp/d; mkdir -p /tmp/d/DEBIAN
      printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: x\n' "$1" "$2" >/tmp/d/DEBIAN/control
      printf '#!/bin/sh\n%s\n' "${3:-}" >/tmp/d/DEBIAN/postinst; chmod +x /tmp/d/DEBIAN/postinst
      dpkg-deb -b /tmp/d "/srv/$1_$2.deb" >/dev/null
    }
"#;

fn installed(bench: &Bench, pattern: &str) -> String {
    let format = "${db:Status-Abbrev}${Package}=${Version}\\n";
    bench.sh(&format!("(dpkg-query -Wf '{format}' '{pattern}' || true) | xargs"))
}

#[test]
fn a_package_file_counts_by_its_version_and_a_removal_takes_wildcards() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(&format!(
        "{DEB} deb agent 1; deb agent 2 'echo $NEEDRESTART_SUSPEND $NEEDRESTART_MODE >/run/restart'
        deb plugin-a 1; deb plugin-b 2; deb plugins 1; dpkg -i /srv/agent_1.deb /srv/plugin*.deb"
    ));
    let agent = |file, more| {
        format!("agent: {{pkg.installed: [sources: [agent: /srv/{file}.deb], {more}]}}")
    };
    let upgrade = bench.converge(&agent("agent_2", ""), &["agent"]).state(HOST, "agent");
    assert_eq!(upgrade["changes"], json!({"agent": {"old": "1", "new": "2"}}));
    assert_eq!(bench.sh("cat /run/restart"), "1 l");
    let newer_will_do = agent("agent_1", "allow_updates: true");
    bench.apply(&newer_will_do).assert_exit(0).assert_changed(HOST, &[]);
    bench.apply(&agent("agent_1", "")).assert_exit(0);
    assert_eq!(installed(&bench, "agent"), "ii agent=1");
    bench.refuse(&agent("plugins_1", ""), &[("agent", "holds the package plugins")]);

    bench.converge("old: {pkg.purged: [pkgs: ['plugin-?': '<2', 'none-*']]}", &["old"]);
    assert_eq!(installed(&bench, "plugin*"), "ii plugin-b=2 ii plugins=1");
    bench.converge("plugin-*: pkg.removed", &["plugin-*"]);
    assert_eq!(installed(&bench, "plugin*"), "ii plugins=1");
    bench.apply("'*': pkg.removed").assert_says("must hold a part of the packages' names");
    bench.lab.assert_clean();
}

#[test]
fn a_dead_repository_is_named_and_is_never_up_to_date() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    // apt-get exits with 0 for the first, and with 100 for the second.
    bench.sh("echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/retries");
    for (place, package) in [("http://127.0.0.1:9", "lab-hello"), ("file:/gone", "lab-daemon")] {
        bench
            .sh(&format!("echo 'deb [trusted=yes] {place} ./' >/etc/apt/sources.list.d/dead.list"));
        let installed = bench.converge(&format!("{package}: pkg.installed"), &[package]);
        installed.assert_comment(HOST, package, place);
        let latest = format!("{package}: pkg.latest");
        bench.refuse(&latest, &[(package, place)]);
        bench.run(&latest, &["plan", "main"]).assert_exit(1).assert_comment(HOST, package, place);
    }
    bench.sh("echo 'deb [trusted=yes] http://127.0.0.1:9 ./' >/etc/apt/sources.list.d/dead.list");
    let refresh = bench.apply("pkg.refresh_db: module.run");
    refresh.assert_comment(HOST, "pkg.refresh_db", "127.0.0.1:9 could not be fetched");
    let mended = "/etc/apt/sources.list.d/dead.list: file.absent\nlab-hello: pkg.latest";
    bench.run(mended, &["plan", "main"]).assert_exit(2);
    bench.apply(mended).assert_exit(0).assert_comment(HOST, "lab-hello", "up to date");
    bench.lab.assert_clean();
}

#[test]
fn an_interrupted_dpkg_is_completed_by_the_next_run() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(&format!("{DEB} deb slow 1 '[ ! -e /run/hang ] || kill -KILL $PPID'"));
    let interrupt = || {
        bench.sh("touch /run/hang; ! dpkg -i /srv/slow_1.deb; ls /var/lib/dpkg/updates/0000");
    };
    interrupt();
    bench.sh("rm /run/hang");
    let states = "
        lab-hello: pkg.installed
        slow: {pkg.installed: [sources: [slow: /srv/slow_1.deb]]}
        ";
    let plan = bench.run(states, &["plan", "main", "-o", "plan"]);
    plan.assert_changed(HOST, &["lab-hello"]).assert_comment(HOST, "lab-hello", "interrupted");
    let apply = bench.lab.on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"]));
    let applied = apply.json().run();
    let completed = &applied.assert_exit(0).state(HOST, "lab-hello")["changes"]["slow"];
    assert_eq!(*completed, json!({"old": "1 (unfinished)", "new": "1"}));
    bench.apply(states).assert_exit(0).assert_changed(HOST, &[]);

    // The script still fails, so it must not run again before the removal.
    interrupt();
    bench.converge("slow: pkg.purged", &["slow"]);
    assert_eq!(installed(&bench, "slow"), "");
    bench.lab.assert_clean();
}
