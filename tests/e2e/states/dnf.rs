//! Debian's own dnf and rpm, on a host that has lost its record of Debian packages.

use super::{Bench, HOST};
use crate::support::{Lab, wait_until};

const PACKAGES: [&str; 4] = ["dnf", "dnf-plugins-core", "rpm", "createrepo-c"];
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
    sed -i 's/^enabled = true/enabled = false/' /etc/dnf/plugins/local.conf
    rpm --initdb
    : > /var/lib/dpkg/status
";

#[test]
fn versions_holds_files_and_the_lock() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&PACKAGES);
    bench.sh(&format!("apt-get install -qq -y {}", PACKAGES.join(" ")));
    bench.sh(REPOSITORY);
    let installed = || bench.sh("rpm -qa --qf '%{NAME}-%{VERSION}\n' | sort | xargs");
    let first = "
        lab: {pkgrepo.managed: [humanname: Lab, baseurl: 'file:///srv/rpms', gpgcheck: false]}
        hello: {pkg.installed: [version: '<1.10', hold: true]}
        own: {pkg.installed: [sources: [own: /srv/own.rpm]]}
        ";
    bench.converge(first, &["lab", "hello", "own"]);
    assert_eq!(installed(), "hello-1.9 own-2");
    bench.refuse(
        "{hello: pkg.latest, nonsense: pkg.installed}",
        &[("hello", "is held"), ("nonsense", "no repository has")],
    );

    let survey = "find /var/cache/dnf /var/lib/dnf /var/log ! -name sshd.log -printf '%p %T@\n'";
    let (before, upgrade) = (bench.sh(survey), "hello: {pkg.latest: [hold: false]}");
    let plan = bench.run(upgrade, &["apply", "main", "--test"]);
    assert_eq!(plan.state(HOST, "hello")["changes"]["hello"]["new"], "1.10-1");
    assert_eq!(bench.sh(survey), before);
    bench.apply(upgrade).assert_exit(0).assert_changed(HOST, &["hello"]);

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
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&PACKAGES);
    bench.sh(&format!("apt-get install -qq -y {}", PACKAGES.join(" ")));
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
