//! Debian's own zypper and rpm, on a host that has lost its record of Debian packages.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::Lab;

const PACKAGES: [&str; 3] = ["zypper", "rpm", "createrepo-c"];
/// Debian's rpm keeps its record in the home folder, and zypper its own in the usual place.
const REPOSITORY: &str = r"
    build() {
      printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: lab\nLicense: none\nBuildArch: noarch\n%s\n%%description\n%%files\n' $1 $2 ${3:-} > /tmp/spec
      rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/spec
    }
    echo '%_dbpath /var/lib/rpm' > /root/.rpmmacros
    build hello 1.9 Provides:greeter; build hello 1.10 Provides:greeter
    build daemon 1 Requires:hello; build own 2; build tool 1; build tool 2
    mv /srv/rpms/noarch/own-* /srv/own.rpm
    createrepo_c --quiet /srv/rpms
    rpm --initdb
    : > /var/lib/dpkg/status
";

#[test]
fn repositories_versions_holds_upgrades_and_removals() {
    let Some(bench) = Bench::new(Lab::up(1)) else { return };
    bench.lab.stock(&PACKAGES);
    bench.sh(&format!("apt-get install -qq -y {}", PACKAGES.join(" ")));
    bench.sh(REPOSITORY);
    let installed = || bench.sh("rpm -qa --qf '%{NAME}-%{VERSION}\n' | sort | xargs");
    bench.keep_plan(
        "
        lab: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: false, gpgautoimport: true]}
        hello: {pkg.installed: [version: '<1.10', hold: true]}
        tool: {pkg.installed: [version: 1-1]}
        own: {pkg.installed: [sources: [own: /srv/own.rpm], skip_verify: true]}
        greeter: {pkg.installed: [resolve_capabilities: true]}
        ",
    );
    assert_eq!(installed(), "hello-1.9 own-2 tool-1");
    bench.refuse(
        "{hello: pkg.latest, nonsense: pkg.installed}",
        &[("hello", "is held"), ("nonsense", "no repository has")],
    );

    let survey = "find /var/cache/zypp /etc/zypp /var/log/zypp* -printf '%p %T@\n'";
    let (before, upgrade) = (bench.sh(survey), "all: {pkg.uptodate: [refresh: true]}");
    let plan = bench.run(upgrade, &["plan", "main"]);
    assert_eq!(plan.state(HOST, "all")["changes"], json!({"tool": {"old": "1-1", "new": "2-1"}}));
    assert_eq!(bench.sh(survey), before);
    bench.keep_plan(upgrade);
    bench.keep_plan("{hello: {pkg.latest: [hold: false]}, daemon: pkg.installed}");
    assert_eq!(installed(), "daemon-1 hello-1.10 own-2 tool-2");

    let removal = bench.run("hello: pkg.removed", &["plan", "main"]);
    assert_eq!(removal.state(HOST, "hello")["changes"]["daemon"]["new"], "");
    bench.keep_plan("hello: pkg.removed");
    bench
        .apply("gone: {pkgrepo.managed: [baseurl: 'file:///srv/none', gpgcheck: false]}")
        .assert_exit(0);
    bench.refuse(upgrade, &[("all", "gone could not be fetched")]);
    bench.keep_plan("greeter: pkg.installed");
    assert_eq!(installed(), "hello-1.10 own-2 tool-2");

    bench.sh("setsid sh -c 'echo $$ > /run/zypp.pid; exec sleep 30' >/dev/null 2>&1 & sleep 0.2");
    bench.refuse("daemon: {pkg.installed: [timeout: 4]}", &[("daemon", "package lock")]);
}
