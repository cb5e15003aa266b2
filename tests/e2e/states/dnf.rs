//! Debian's own dnf and rpm, on a host that has lost its record of Debian packages.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::{Lab, wait_until};

const DNF4: [&str; 4] = ["dnf", "dnf-plugins-core", "rpm", "createrepo-c"];
const DNF5: [&str; 3] = ["dnf5", "rpm", "createrepo-c"];
const REPOSITORY: &str = r"
    build() {
      printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: lab\nLicense: none\nBuildArch: noarch\n%s\n%%description\n%%files\n' $1 $2 ${3:-} > /tmp/spec
      rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/spec
    }
    build hello 1.9 Provides:greeter; build hello 1.10 Provides:greeter
    build daemon 1 Requires:hello; build own 2
    mv /srv/rpms/noarch/own-* /srv/own.rpm
    createrepo_c --quiet /srv/rpms
    mkdir -p /etc/dnf/plugins /etc/dnf/vars && echo 9 > /etc/dnf/vars/releasever
    printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' > /etc/dnf/plugins/versionlock.conf
    touch /etc/dnf/plugins/versionlock.list
    [ ! -e /etc/dnf/plugins/local.conf ] || sed -i 's/^enabled = true/enabled = false/' /etc/dnf/plugins/local.conf
    rpm --initdb
    : > /var/lib/dpkg/status
";

/// A host with dnf 4, or with dnf 5 if its release of Debian has that.
fn with_dnf() -> Option<Bench> {
    let bench = Bench::new(Lab::up(1))?;
    let has_dnf5 = bench.sh(". /etc/os-release; echo $VERSION_CODENAME") == "forky";
    let packages: &[&str] = if has_dnf5 { &DNF5 } else { &DNF4 };
    bench.lab.stock(packages);
    bench.sh(&format!("apt-get install -qq -y {}", packages.join(" ")));
    if has_dnf5 {
        bench.sh("ln -sf dnf5 /usr/bin/dnf; rm /etc/dnf/libdnf5-plugins/local.conf");
        bench.sh("mkdir -p /var/lib/dnf /var/cache/libdnf5");
    }
    Some(bench)
}

#[test]
fn versions_holds_files_and_the_lock() {
    let Some(bench) = with_dnf() else { return };
    bench.sh(REPOSITORY);
    let installed = || bench.sh("rpm -qa --qf '%{NAME}-%{VERSION}\n' | sort | xargs");
    let first = "
        lab: {pkgrepo.managed: [humanname: Lab, baseurl: 'file:///srv/rpms', gpgcheck: false]}
        hello: {pkg.installed: [version: '<1.10', hold: true]}
        own: {pkg.installed: [sources: [own: /srv/own.rpm]]}
        ";
    bench.converge(first, &["lab", "hello", "own"]);
    assert_eq!(installed(), "hello-1.9 own-2");
    bench.run("all: {pkg.uptodate: [refresh: true]}", &["plan", "main"]).assert_exit(0);
    bench.refuse("daemon: {pkg.installed: [setopt: excludepkgs=daemon]}", &[("daemon", "daemon")]);
    bench.refuse(
        "{hello: pkg.latest, nonsense: pkg.installed}",
        &[("hello", "is held"), ("nonsense", "no repository has")],
    );

    let survey = "find /var/cache/*dnf* /var/lib/dnf /var/log ! -name sshd.log -printf '%p %T@\n'";
    let (before, upgrade) = (bench.sh(survey), "hello: {pkg.latest: [hold: true]}");
    let plan = bench.run(upgrade, &["apply", "main", "--test"]);
    assert_eq!(plan.state(HOST, "hello")["changes"]["hello"]["new"], "1.10-1");
    assert_eq!(bench.sh(survey), before);
    bench.apply(upgrade).assert_exit(0).assert_changed(HOST, &["hello"]);
    bench.sh("grep -q 1.10 /etc/dnf/plugins/versionlock.list /etc/dnf/versionlock.toml");
    let release = bench.apply("hello: {pkg.installed: [hold: false]}");
    release.assert_exit(0).assert_changed(HOST, &["hello"]);

    let hold = "echo $$ > /var/lib/dnf/rpmdb_lock.pid; while [ -e /var/lib/dnf/rpmdb_lock.pid ]; do sleep 0.1; done";
    let holder = bench.lab.exec(HOST, &["sh", "-c", hold]).spawn();
    wait_until("the lock is taken", || bench.lab.exists(HOST, "/var/lib/dnf/rpmdb_lock.pid"));
    bench.project.state("main.sls", "{daemon: pkg.installed, greeter: pkg.installed}");
    let run = bench.project.on(&bench.lab, &["apply", "main"]).json().spawn();
    run.wait_for_output("held by process");
    bench.sh("rm /var/lib/dnf/rpmdb_lock.pid");
    holder.wait().assert_exit(0);
    run.wait().assert_exit(0).assert_changed(HOST, &["daemon"]);
    assert_eq!(installed(), "daemon-1 hello-1.10 own-2");

    let removal = "{hello: pkg.removed, lab: pkgrepo.absent}";
    let plan = bench.run(removal, &["apply", "main", "--test"]);
    assert_eq!(plan.state(HOST, "hello")["changes"]["daemon"]["old"], "1-1");
    bench.apply(removal).assert_exit(0).assert_changed(HOST, &["hello", "lab"]);
    assert_eq!(installed() + &bench.sh("ls /etc/yum.repos.d"), "own-2");
    bench.sh(
        r"printf '[a]\nbaseurl=file:///a\n[b]\nbaseurl=file:///b\n' > /etc/yum.repos.d/vendor.repo",
    );
    let elsewhere = "a: {pkgrepo.managed: [file: /etc/yum.repos.d/a.repo, clean_file: true]}";
    bench.converge(elsewhere, &["a"]);
    assert_eq!(bench.sh("tail -2 /etc/yum.repos.d/vendor.repo"), "[b]\nbaseurl=file:///b");
    bench.lab.assert_clean();
}

#[test]
fn a_plan_names_what_dnf_brings_along_and_replaces() {
    let Some(bench) = with_dnf() else { return };
    bench.sh(&REPOSITORY.replace("build own 2", "build own 2; build heir 1 Obsoletes:own"));
    bench.sh(r"rpm -i /srv/own.rpm; mkdir -p /etc/yum.repos.d
        printf '[lab]\nbaseurl=file:///srv/rpms\ngpgcheck=0\n' > /etc/yum.repos.d/lab.repo");
    let plan =
        bench.run("{daemon: pkg.installed, heir: pkg.installed}", &["plan", "main", "-o", "plan"]);
    assert_eq!(plan.state(HOST, "daemon")["changes"]["hello"]["new"], "1.10-1", "{plan}");
    assert_eq!(plan.state(HOST, "heir")["changes"]["own"]["old"], "2-1", "{plan}");
    bench
        .lab
        .on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"]))
        .run()
        .assert_exit(0);
    assert_eq!(bench.sh("rpm -qa --qf '%{NAME}\n' | sort | xargs"), "daemon heir hello");
    bench.lab.assert_clean();
}

#[test]
fn kernels_priorities_architectures_and_a_dead_repository() {
    let Some(bench) = with_dnf() else { return };
    let more = r"build own 2
        for n in 1 2 3; do
          build core $n 'Provides:installonlypkg(kernel)'
          sed -i -e s/^Name:.*/Name:drivers/ -e /^Summary/aRequires:core\ =\ $n /tmp/spec
          rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/spec
        done
        build tool 2; build tool 1; build own 3
        mkdir /srv/house; mv /srv/rpms/noarch/tool-1-* /srv/house; createrepo_c --quiet /srv/house
        mv /srv/rpms/noarch/own-3-* /srv/newer.rpm";
    bench.sh(&REPOSITORY.replace("build own 2", more));
    bench.sh(r"for file in /srv/own.rpm /srv/rpms/noarch/{core,drivers}-*; do rpm -i $file; done
        mkdir -p /etc/yum.repos.d; cd /etc/yum.repos.d
        printf '[lab]\nbaseurl=file:///srv/rpms\ngpgcheck=0\n' >lab.repo
        printf '[house]\nbaseurl=file:///srv/house\ngpgcheck=0\npriority=1\n' >house.repo
        printf '[dead]\nbaseurl=file:///gone\nskip_if_unavailable=1\n' >dead.repo");
    let states = "
        bad: {pkg.removed: [name: core, version: 3-1]}
        fallback: {pkg.installed: [name: core, version: 1-1]}
        tool.noarch: pkg.latest
        tool: pkg.installed
        own: {pkg.installed: [sources: [own: /srv/newer.rpm]]}
        ";
    let plan = bench.run(states, &["plan", "main", "-o", "plan"]);
    plan.assert_changed(HOST, &["bad", "tool.noarch", "own"]);
    let apply = bench.lab.on_controller(bench.project.saltmarsh(&["apply", "--plan", "plan"]));
    let applied = apply.json().run();
    applied.assert_exit(0).assert_comment(HOST, "tool.noarch", "lists of dead");
    let one_less = json!({"old": "1-1,2-1,3-1", "new": "1-1,2-1"});
    for run in [&plan, &applied] {
        let changes = &run.state(HOST, "bad")["changes"];
        assert_eq!(*changes, json!({"core": one_less, "drivers": one_less}));
    }
    let installed = bench.sh("rpm -qa --qf '%{NAME}-%{VERSION}\n' | sort | xargs");
    assert_eq!(installed, "core-1 core-2 drivers-1 drivers-2 own-3 tool-1");

    bench.refuse("tool: pkg.latest", &[("tool", "lists of dead")]);
    bench.sh("rm /etc/yum.repos.d/dead.repo");
    bench.apply(states).assert_exit(0).assert_changed(HOST, &[]);
    bench.lab.assert_clean();
}

#[test]
fn everything_is_upgraded() {
    let Some(bench) = with_dnf() else { return };
    bench.sh(REPOSITORY);
    bench.keep_plan(
        "
        lab: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: false]}
        hello: {pkg.installed: [version: 1.9-1]}
        ",
    );
    let applied = bench.keep_plan("all: {pkg.uptodate: [refresh: true]}");
    assert_eq!(
        applied.state(HOST, "all")["changes"],
        json!({"hello": {"old": "1.9-1", "new": "1.10-1"}})
    );
}
