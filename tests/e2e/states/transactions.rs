//! What an installation removes or brings along is in the plan, and the apply is held to it.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::{Finished, Lab};

/// `publish NAME FIELDS` adds a package with /etc/NAME.conf to a repository of the host's own.
const PUBLISH: &str = r#"
    publish() {
      rm -rf /tmp/d; mkdir -p /tmp/d/DEBIAN /tmp/d/etc /srv/own; deb=/srv/own/$1.deb
      printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: x\n%s\n' "$1" "$2" >/tmp/d/DEBIAN/control
      echo shipped >"/tmp/d/etc/$1.conf"
      dpkg-deb -b /tmp/d "$deb" >/dev/null
      { cat /tmp/d/DEBIAN/control; printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$1.deb" "$(stat -c %s "$deb")" "$(sha256sum <"$deb" | cut -c1-64)"; } >>/srv/own/Packages
    }
    publish old-db 'Section: db'; publish shop 'Depends: old-db'; publish blog 'Depends: old-db'
    echo 'deb [trusted=yes] file:/srv/own ./' >/etc/apt/sources.list.d/own.list
    apt-get -qq update; apt-get -qq -y install shop >/dev/null
    publish new-lib 'Section: libs'; publish broken 'Depends: nowhere'
    publish new-db 'Conflicts: old-db
Depends: new-lib'
"#;

fn plan(bench: &Bench, sls: &str) -> Finished {
    bench.run(sls, &["plan", "main", "-o", "plan"])
}

fn apply(bench: &Bench) -> Finished {
    bench.lab.on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"])).json().run()
}

#[test]
fn apt_removes_and_brings_only_what_the_plan_named() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.sh(PUBLISH);
    bench.lab.write(HOST, "/root/meddle", "apt-get -qq -y install blog");
    let planned =
        plan(&bench, "sh /root/meddle: cmd.run\nnew-db: pkg.installed").state(HOST, "new-db");
    let (comes, goes) = (json!({"old": "", "new": "1"}), json!({"old": "1", "new": ""}));
    let expected = json!({"new-db": comes, "new-lib": comes, "old-db": goes, "shop": goes});
    assert_eq!(planned["changes"], expected);
    bench.project.saltmarsh(&["show", "plan", "plan"]).run().assert_says("1 destructive");
    apply(&bench).assert_exit(5).assert_comment(HOST, "new-db", "remove package blog");
    bench.sh("dpkg -s blog shop old-db >/dev/null");

    let sls = "new-db: pkg.installed\nnew-lib: pkg.installed\n/etc/new-lib.conf: {file.managed: [contents: ours]}";
    let planned = plan(&bench, sls);
    planned.assert_changed(HOST, &["new-db", "/etc/new-lib.conf"]);
    assert!(
        planned.state(HOST, "/etc/new-lib.conf")["caveat"]
            .to_string()
            .contains("known after new-db")
    );
    apply(&bench).assert_exit(0).assert_changed(HOST, &["new-db", "/etc/new-lib.conf"]);
    assert_eq!(bench.sh("cat /etc/new-lib.conf"), "ours");

    let refused = plan(&bench, "{broken: pkg.installed, unheard-of: pkg.installed}");
    for run in [refused, apply(&bench)] {
        run.assert_exit(1).assert_failed(HOST, &["broken", "unheard-of"]);
    }

    // A repository that is only planned hides the conflict from the plan.
    bench
        .sh("apt-get -qq -y install shop new-db-; rm /etc/apt/sources.list.d/own.list; apt-get -qq update");
    let sls = "'deb [trusted=yes] file:/srv/own ./': pkgrepo.managed\nnew-db: pkg.installed";
    assert_eq!(plan(&bench, sls).state(HOST, "new-db")["status"], "undecided");
    apply(&bench).assert_exit(5).assert_comment(HOST, "new-db", "also remove package old-db");
    bench.lab.assert_clean();
}
