use super::{Bench, HOST};
use crate::support::Lab;

const SURVEY: &str = "dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Version}\\n' 'lab-*' | grep '^.i'; \
    cat /usr/bin/lab-hello";

#[test]
fn apt_versions_dependencies_and_holds() {
    let Some(bench) = Bench::new(Lab::up(1), SURVEY) else { return };
    // The file is the package's, and goes with it.
    let (_, plan) = bench.round_trip(
        "
        lab-daemon: {pkg.installed: [hold: true, refresh: true]}
        /usr/bin/lab-hello: {file.managed: [contents: patched]}
        ",
    );
    plan.assert_says("package lab-hello").assert_never_says("cannot be taken back");

    bench.sh("apt-get install -qq -y lab-hello=1.0 lab-daemon; apt-mark hold lab-hello");
    bench.round_trip("lab-hello: {pkg.latest: [update_holds: true]}");
    bench.sh("apt-mark unhold lab-hello");
    bench.round_trip("lab-hello: pkg.removed");
}

#[test]
fn apt_leaves_what_it_cannot_or_must_not_take_back() {
    let Some(bench) = Bench::new(Lab::up(1), SURVEY) else { return };
    let run = bench.apply("lab-hello: {pkg.installed: [version: '1.0']}");
    bench.assert_conflict(&run, "apt-get install -qq -y lab-hello=1.1", "package lab-hello");
    bench.sh("apt-get install -qq -y --allow-downgrades lab-hello=1.0 lab-daemon");
    let needed = bench.standing();
    bench.undo(&[&run]).assert_says("lab-hello stays, as removing it would remove lab-daemon");
    assert_eq!(bench.standing(), needed);

    bench.sh(r"
        mkdir -p /srv/own/DEBIAN /srv/own/etc && cd /srv/own
        printf 'Package: lab-own\nVersion: 2\nArchitecture: all\nMaintainer: lab\nDescription: lab\n' > DEBIAN/control
        echo /etc/own.conf > DEBIAN/conffiles; touch etc/own.conf
        dpkg-deb --build /srv/own /srv/own.deb; dpkg -i /srv/own.deb
    ");
    let run = bench.apply("gone: {pkg.removed: [pkgs: [lab-own, lab-daemon]]}");
    let lacking = "lab-own cannot go back to 2, as no repository has that";
    bench.undo(&[&run, "--test"]).assert_says(lacking);
    bench.undo(&[&run, "--confirm"]).assert_says(lacking);
    assert_eq!(bench.standing(), needed);
    let run = bench.apply("lab-own: pkg.purged");
    bench.undo(&[&run, "--test"]).assert_says("purge the configuration and data of lab-own");
    assert!(!bench.lab.exists(HOST, "/etc/own.conf"));
}

/// Debian's own build of an rpm tool, on a host that has lost its record of Debian packages.
fn with_rpm(tools: &[&str], setup: &str) {
    let survey = "rpm -qa | sort; grep -hs hello /etc/dnf/plugins/versionlock.list /etc/zypp/locks";
    let Some(bench) = Bench::new(Lab::up(1), survey) else { return };
    bench.lab.stock(tools);
    bench.sh(&format!("apt-get install -qq -y {}", tools.join(" ")));
    bench.sh(setup);
    bench.sh(r"
        build() {
          printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: lab\nLicense: none\nBuildArch: noarch\n%s\n%%description\n%%files\n' $1 $2 ${3:-} > /tmp/spec
          rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/spec
        }
        build hello 1; build hello 2 Requires:library; build library 1; build spent 1
        createrepo_c --quiet /srv/rpms
        rpm --initdb; rpm -i /srv/rpms/noarch/{hello-1,spent}-*
        : > /var/lib/dpkg/status
    ");
    bench.apply("lab: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: false]}");
    bench.round_trip("{hello: {pkg.installed: [version: 2-1, hold: true]}, spent: pkg.removed}");
}

#[test]
fn dnf_versions_dependencies_and_holds() {
    with_rpm(
        &["dnf", "dnf-plugins-core", "rpm", "createrepo-c"],
        r"
        mkdir -p /etc/dnf/plugins /etc/dnf/vars; echo 9 > /etc/dnf/vars/releasever; cd /etc/dnf/plugins
        printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' > versionlock.conf
        touch versionlock.list; sed -i 's/^enabled = true/enabled = false/' local.conf || true
        ",
    );
}

#[test]
fn zypper_versions_dependencies_and_holds() {
    with_rpm(&["zypper", "rpm", "createrepo-c"], "echo '%_dbpath /var/lib/rpm' > /root/.rpmmacros");
}

#[test]
fn a_transaction_that_fails_or_outlives_its_runner_goes_back() {
    let Some(bench) = Bench::new(Lab::up(1), SURVEY) else { return };
    let before = bench.standing();
    bench.sh(r"
        mkdir -p /srv/own/DEBIAN && cd /srv/own/DEBIAN
        printf 'Package: lab-own\nVersion: 2\nArchitecture: all\nDepends: lab-hello\nMaintainer: lab\nDescription: lab\n' > control
        printf '#!/bin/sh\nexit 1\n' > postinst; chmod +x postinst
        dpkg-deb --build /srv/own /srv/own.deb
    ");
    let fail = |sls| {
        let run = bench.project.state("main.sls", sls).on(&bench.lab, &["apply", "main"]).run();
        assert!(!run.status.success() && bench.standing() != before, "{run}");
    };
    fail("own: {pkg.installed: [sources: [lab-own: /srv/own.deb]]}");
    bench.undo(&["--confirm"]).assert_exit(0).assert_says("package lab-own: remove");
    assert_eq!(bench.standing(), before);

    // The runner is the parent of the nearest keeper.
    bench.sh(r#"
        echo 'parent() { ps -o ppid= -p $1 | xargs; }; pid=$$
        until readlink /proc/$pid/exe | grep -q /runner-; do pid=$(parent $pid); done
        rm /etc/apt/apt.conf.d/crash; kill -9 $(parent $pid)' > /srv/crash
        echo 'DPkg::Post-Invoke {"sh /srv/crash";};' > /etc/apt/apt.conf.d/crash
    "#);
    fail("lab-daemon: pkg.installed");
    bench.undo(&[]).assert_exit(0).assert_says("what an interrupted transaction did");
    assert_eq!(bench.sh("dpkg-query -W -f '${db:Status-Abbrev}' lab-hello; test ! -e /lib/systemd/system/lab-daemon.service"), "ii ");
}
