//! Package states that share a transaction report what they would have reported alone.

use serde_json::{Value, json};

use super::{Bench, HOST};
use crate::support::{Finished, Lab, wait_until};

/// `publish NAME FIELD [SCRIPT BODY]`. apt notes each transaction in /transactions.
const PUBLISH: &str = r#"
    publish() {
      rm -rf /tmp/d; mkdir -p /tmp/d/DEBIAN /srv/own; deb=/srv/own/$1.deb
      printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: x\n%s\n' "$1" "${2:-Section: x}" >/tmp/d/DEBIAN/control
      [ -z "$3" ] || { printf '#!/bin/sh\n%s\n' "$4" >/tmp/d/DEBIAN/$3; chmod +x /tmp/d/DEBIAN/$3; }
      dpkg-deb -b /tmp/d "$deb" >/dev/null
      { cat /tmp/d/DEBIAN/control; printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$1.deb" "$(stat -c %s "$deb")" "$(sha256sum <"$deb" | cut -c1-64)"; } >>/srv/own/Packages
    }
    for name in aa bb cc dd ee ff gg lib; do publish $name; done
    publish app 'Depends: lib, bb'; publish rival 'Conflicts: aa'
    publish unfit '' preinst 'exit 1'; publish sick '' postinst 'exit 1'
    publish tidy '' postrm true; publish clingy '' postrm 'test $1 != purge'
    publish slow '' postinst 'touch /started; until test -e /go; do sleep 0.05; done'
    echo 'deb [trusted=yes] file:/srv/own ./' >/etc/apt/sources.list.d/own.list
    echo 'DPkg::Pre-Invoke {"echo >>/transactions";};' >/etc/apt/apt.conf.d/99count
    : >/transactions
"#;

fn bench(settings: &str) -> Option<Bench> {
    let bench = Bench::new(Lab::up(1))?;
    bench.sh(PUBLISH);
    bench.project.write("saltmarsh.yaml", settings);
    Some(bench)
}

/// Since it was last asked.
fn transactions(bench: &Bench) -> String {
    bench.sh("wc -l </transactions; : >/transactions")
}

fn installed(bench: &Bench) -> String {
    bench.sh("dpkg-query -W -f '${db:Status-Abbrev} ${Maintainer} ${Package}\\n' | awk '/^i.* lab [^<]*$/ {print $NF}' | xargs")
}

fn changes(run: &Finished) -> Vec<Value> {
    run.states(HOST).iter().map(|it| json!([it["__id__"], it["changes"]])).collect()
}

#[test]
fn each_state_has_its_own_changes_watchers_promise_and_undo() {
    let Some(bench) = bench("master: {state_aggregate: [pkg]}") else { return };
    let sls = "
        aa: pkg.installed
        dpkg: pkg.installed
        app: pkg.installed
        bb: pkg.installed
        rest: {pkg.installed: [pkgs: [lib, cc]]}
        heard: {test.succeed_with_changes: [onchanges: [rest]]}
        unheard: {test.succeed_with_changes: [onchanges: [bb, dpkg]]}
        ";
    let undo = |more: &[&str]| bench.project.on(&bench.lab, &["undo"]).args(more).run();
    let alone = bench.run(sls, &["apply", "main", "--state-aggregate=false"]);
    alone.assert_exit(0).assert_changed(HOST, &["aa", "app", "rest", "heard"]);
    assert_eq!(transactions(&bench), "3");

    let removal =
        "{aa: pkg.purged, lib: pkg.purged, app: pkg.purged, bb: pkg.purged, cc: pkg.purged}";
    let removed = bench.keep_plan(removal);
    removed.assert_changed(HOST, &["aa", "lib", "bb", "cc"]);
    assert_eq!(removed.state(HOST, "lib")["changes"]["app"], json!({"old": "1", "new": ""}));
    assert_eq!([transactions(&bench), installed(&bench)], ["1", ""]);

    assert_eq!(changes(&bench.keep_plan(sls)), changes(&alone));
    assert_eq!(transactions(&bench), "1");
    undo(&["--skip", "aa", "--skip", "rest"]).assert_exit(0);
    assert_eq!(installed(&bench), "aa cc");
    bench.sh("dpkg -P aa cc; : >/transactions");
    let joint = bench.apply(sls);
    assert_eq!(changes(joint.assert_comment(HOST, "rest", "install cc, in one")), changes(&alone));
    assert_eq!(transactions(&bench), "1");
    undo(&[]).assert_exit(0);
    assert_eq!(installed(&bench), "");

    // The plan has not announced that `app` needs `lib`.
    bench.sh("apt-get -qq -y install lib");
    let sls = "{dpkg -P lib: cmd.run, aa: pkg.installed, cc: pkg.installed, app: pkg.installed}";
    bench.run(sls, &["plan", "main", "-o", "plan"]).assert_exit(2);
    let apply = bench.lab.on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"]));
    apply.json().run().assert_exit(5).assert_comment(HOST, "app", "bring along package lib");
    assert_eq!(installed(&bench), "aa cc");
    bench.lab.assert_clean();
}

#[test]
fn what_could_matter_keeps_states_apart() {
    let Some(bench) = bench("") else { return };
    let run = bench.apply(
        "
        aa: {pkg.installed: [aggregate: true]}
        rival: {pkg.installed: [aggregate: true]}
        bb: {pkg.installed: [aggregate: true, require: [rival]]}
        cc: {pkg.installed: [aggregate: true, unless: dpkg -s bb]}
        dd: {pkg.installed: [aggregate: true]}
        ee: {pkg.installed: [aggregate: true, install_recommends: false]}
        /between: file.touch
        ff: {pkg.installed: [aggregate: true, install_recommends: false]}
        gg: {pkg.installed: [install_recommends: false]}
        ",
    );
    run.assert_exit(0).assert_never_says("in one transaction");
    assert_eq!(installed(&bench), "bb dd ee ff gg rival");
    bench.refuse("aa: {pkg.installed: [aggregate: often]}", &[("aa", "a list of state modules")]);
}

#[test]
fn after_a_failure_or_a_stop_each_state_says_what_is_true() {
    let Some(bench) = bench("state_aggregate: true") else { return };
    let run = bench.apply("all: {pkg.installed: [names: [aa, unfit, bb, unheard-of]]}");
    let results = Vec::from_iter(run.states(HOST).iter().map(|it| it["status"].clone()));
    assert_eq!(results, ["changed", "failed", "changed", "failed"], "{run}");
    assert_eq!(installed(&bench), "aa bb");
    let run = bench.apply("{cc: pkg.installed, sick: pkg.installed, dd: pkg.installed}");
    run.assert_failed(HOST, &["sick"]).assert_changed(HOST, &["cc", "sick", "dd"]);
    bench.sh("dpkg -P sick; apt-get -qq -y install tidy clingy; dpkg -r tidy clingy");
    let run = bench.apply("{tidy: pkg.purged, clingy: pkg.purged, dd: pkg.purged}");
    run.assert_failed(HOST, &["clingy"]).assert_changed(HOST, &["tidy", "dd"]);

    let sls = "
        slow: pkg.installed
        ee: pkg.installed
        heard: {test.succeed_with_changes: [onchanges: [ee]]}
        ";
    let running =
        bench.project.state("main.sls", sls).on(&bench.lab, &["apply", "main"]).json().spawn();
    wait_until("the transaction has started", || bench.lab.exists(HOST, "/started"));
    running.interrupt();
    running.wait_for_output("Ctrl-C");
    bench.sh("sleep 0.5; touch /go");
    running.wait().assert_exit(130).assert_changed(HOST, &["slow", "ee"]);
    bench.apply(sls).assert_exit(0).assert_changed(HOST, &["heard"]);
    bench.lab.assert_clean();
}
