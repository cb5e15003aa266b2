//! What is refused before it can harm a cluster.

use super::fixture::{Cluster, DATA, Version, next_version_archive};

const BOTH: &str = "members: [h1, h2], wait: 0";

/// A plan and an apply both fail, and the host's etcd is left as it is.
#[track_caller]
fn assert_refused(cluster: &Cluster, host: &str, state: &str, cause: &str) {
    let before = cluster.process(host);
    for verb in ["apply", "plan"] {
        let run = cluster.command(&[verb, "highstate", "--target", host]).run();
        run.assert_exit(1).assert_comment(host, state, cause);
    }
    assert_eq!(cluster.process(host), before);
}

#[test]
fn a_cluster_is_founded_and_joined_only_where_that_is_safe() {
    let Some(cluster) = Cluster::new(2, Version::Installed, false) else { return };
    beside_another_tools_data(cluster.pillar(BOTH));
    with_the_packages_unit(&cluster);
    cluster.lab.sh("h1", "for n in 1 2 3; do yes | head -c 1000000 | etcdctl put big$n; done");
    cluster.start_writing("h1");
    before_the_add(&cluster);
    before_the_promotion(&cluster);
}

fn beside_another_tools_data(cluster: &Cluster) {
    let refused = |cause: &str| assert_refused(cluster, "h1", "etcd-prepared", cause);
    cluster.in_background("h2", "kubeadm", "exec etcd --data-dir /var/lib/etcd");
    cluster.wait_until("h2", "etcdctl put precious data");
    refused("h2 has /var/lib/etcd/member of another etcd");
    cluster.lab.sh("h2", "systemctl stop kubeadm");
    refused("h2 has /var/lib/etcd/member of another etcd");
    cluster.one("apply", "h1", "etcd.registered: []").assert_exit(1).assert_says("another etcd");

    let manifest = "/etc/kubernetes/manifests/etcd.yaml";
    cluster.lab.sh("h2", &format!("rm -r /var/lib/etcd/member; install -D /dev/null {manifest}"));
    refused(manifest);

    cluster.lab.sh("h2", &format!("rm {manifest}; chown etcd /var/lib/etcd; systemctl start etcd"));
    cluster.lab.sh("h2", "etcdctl put precious data; systemctl stop etcd");
    refused("h2 has /var/lib/etcd/default/member of another etcd");
    assert!(!cluster.lab.exists("h1", "/etc/etcd/membership.env"));
}

fn with_the_packages_unit(cluster: &Cluster) {
    let lab = &cluster.lab;
    lab.sh("h1", "systemctl enable --now etcd; systemctl stop etcd; systemctl mask etcd");
    cluster.pillar("members: [h1]");
    assert_refused(cluster, "h1", "etcd-prepared", "etcd.service is masked");
    lab.sh("h1", "systemctl unmask etcd; systemctl enable etcd");

    // The package's own cluster runs in place of the member, as after a start with no reload.
    cluster.command(&["apply", "etcd.registered", "--target", "h1"]).run().assert_exit(0);
    lab.sh(
        "h1",
        "rm /etc/systemd/system/etcd.service; systemctl daemon-reload; systemctl start etcd",
    );
    lab.sh("h1", "cp /etc/etcd/wanted.env /etc/etcd/etcd.env");
    cluster.highstate().assert_exit(0);
    let unit = lab.sh("h1", "systemctl show --value --property FragmentPath etcd");
    assert_eq!(unit, "/etc/systemd/system/etcd.service");
    assert_eq!(cluster.members("h1"), ["h1"]);
}

fn before_the_add(cluster: &Cluster) {
    let lab = &cluster.lab;
    let refused = |cause: &str| {
        let run = cluster.command(&["apply", "highstate", "--target", "h2"]).run();
        run.assert_exit(1).assert_comment("h2", "etcd-registered", cause);
        assert!(!lab.exists("h2", "/etc/etcd/membership.env"));
        assert_eq!(cluster.members("h1"), ["h1"]);
    };
    cluster.pillar(&format!("{BOTH}, config: {{quota-backend-bytes: 2000000}}"));
    refused("a quota of 2000000 bytes is too small");
    assert_refused(cluster, "h1", "etcd-member", "a quota of 2000000 bytes is too small");

    cluster.pillar(BOTH);
    lab.sh("h2", &format!("mount -t tmpfs -o size=130m small {DATA}"));
    refused("h2 has 130.0 MiB free");
    lab.sh("h2", &format!("umount {DATA}"));

    lab.sh("h1", "ip rule add to 10.77.0.2 dport 2380 prohibit");
    refused("the member h1 cannot reach h2 on port 2380");
    lab.sh("h1", "ip rule del to 10.77.0.2 dport 2380 prohibit");
}

fn before_the_promotion(cluster: &Cluster) {
    let removed = |on_start: &str, cause: &str| {
        cluster.wrap_etcd("h2", "", on_start);
        let run = cluster.pillar("members: [h1, h2]").highstate();
        run.assert_exit(1).assert_comment("h2", "etcd-member", cause);
        run.assert_comment("h2", "etcd-member", "The learner was removed again");
        assert_eq!(cluster.members("h1"), ["h1"]);
    };
    // Its port refuses connections, just as it did before the start.
    removed(
        "export ETCD_LISTEN_PEER_URLS=http://127.0.0.1:2380",
        "h1 cannot reach h2 on port 2380",
    );

    cluster.assert_no_write_failed("h1");
    cluster.lab.sh("h1", "systemctl stop writer");
    // With a quota that the pillar does not show, the learner raises the alarm as it catches up.
    removed("export ETCD_QUOTA_BACKEND_BYTES=1000000", "the alarm NOSPACE is raised on");
    assert_eq!(cluster.etcdctl("h1", "alarm list"), "");
    cluster.etcdctl("h1", "put again works");
}

#[test]
fn the_only_member_is_changed_only_in_ways_that_it_can_bear() {
    let Some(cluster) = Cluster::new(1, Version::Installed, true) else { return };
    on_arm64(&cluster);
    settings_and_versions(&cluster);
    under_an_alarm(&cluster);
    with_roles(&cluster);
}

/// The wrapper does what etcd's own build of 3.4 does there.
fn on_arm64(cluster: &Cluster) {
    let check = r#"[ "$ETCD_UNSUPPORTED_ARCH" = arm64 ] || exit 1"#;
    cluster.wrap_etcd("h1", check, check);
    cluster.lab.sh("h1", "mkdir -p /etc/salt; echo 'cpuarch: aarch64' >/etc/salt/grains");
    cluster.pillar("members: [h1]").highstate().assert_exit(0);
    cluster.lab.sh("h1", "rm /etc/salt/grains");
}

fn settings_and_versions(cluster: &Cluster) {
    let refused = |settings: &str, cause: &str| {
        cluster.pillar(&format!("members: [h1], {settings}"));
        assert_refused(cluster, "h1", "etcd-prepared", cause);
    };
    let claiming = |version: &str| {
        cluster.wrap_etcd("h1", &format!("echo etcd Version: {version}; exit"), "");
        "binary: /usr/local/bin/etcd"
    };
    cluster.lab.sh("h1", "rm /usr/local/bin/etcd");
    refused("config: {quota-backend-byte: 8589934592}", "not defined: -quota-backend-byte");
    refused("config: {snapshot_count: many}", r#"invalid value "many" for flag -snapshot-count"#);
    refused("config: {version: false}", "`version` is not a setting");
    refused(
        claiming("3.6.4"),
        "first take every member to 3.5, as no minor version can be skipped",
    );

    let unpack = cluster.lab.exec("h1", &["tar", "-xC", "/opt"]);
    unpack.stdin(next_version_archive()).run().assert_exit(0);
    let next = "members: [h1], binary: /opt/bin/etcd";
    cluster
        .pillar(&format!("{next}, config: {{quota-backend-bytes: 1000000, enable_pprof: false}}"));
    cluster.highstate().assert_exit(0);
    assert_eq!(cluster.etcdctl("h1", "lease list"), "found 0 leases");
    refused("binary: /usr/bin/etcd", "cannot go back to an earlier minor version");
    refused("binary: /opt/bin/etcd, config: {nothing: ''}", "not defined: -nothing");
    refused(claiming("3.6.4"), "first take every member to 3.5.26");
    cluster
        .pillar(&format!("{next}, config: {{quota-backend-bytes: 1000000, enable_pprof: false}}"));
}

fn under_an_alarm(cluster: &Cluster) {
    let etcdctl = cluster.etcdctl_line();
    cluster.lab.sh("h1", &format!("while yes | head -c 500000 | {etcdctl} put big; do :; done"));
    assert_refused(cluster, "h1", "etcd-member", "the alarm NOSPACE is raised on h1");

    // etcd grants no lease now, and the restart with a larger quota is made all the same.
    let before = cluster.process("h1");
    let raised = cluster.pillar("members: [h1], binary: /opt/bin/etcd").highstate();
    raised.assert_exit(1).assert_comment("h1", "etcd-member", "the alarm NOSPACE is raised on h1");
    assert_ne!(cluster.process("h1"), before);
    cluster.etcdctl("h1", "alarm disarm");
    cluster.etcdctl("h1", "put again works");
    cluster.assert_converged();

    cluster.lab.sh("h1", "systemctl stop etcd");
    cluster.pillar("members: [h1], binary: /opt/bin/etcd, config: {quota-backend-bytes: 1000}");
    assert_refused(cluster, "h1", "etcd-resumed", "a quota of 1000 bytes is too small");
    cluster.pillar("members: [h1], binary: /opt/bin/etcd").highstate().assert_exit(0);
}

fn with_roles(cluster: &Cluster) {
    for command in [
        "user add root:secret",
        "user grant-role root root",
        "role add config",
        "role grant-permission config --prefix readwrite /config/",
        "user add h1 --no-password",
        "user grant-role h1 config",
        "auth enable",
    ] {
        cluster.etcdctl("h1", command);
    }
    cluster.one("apply", "h1", "etcd.key_present: [name: /config/a, value: b]").assert_exit(0);
    assert_eq!(cluster.etcdctl("h1", "get /config/a --print-value-only"), "b");
    let outside = cluster.one("apply", "h1", "etcd.key_present: [name: /other, value: b]");
    outside.assert_exit(1).assert_comment("h1", "it", "permission denied");
    cluster.one("apply", "h1", "etcd.healthy: []").assert_exit(0);
    cluster.pillar("members: [h1], binary: /opt/bin/etcd, config: {snapshot-count: 5000}");
    cluster.highstate().assert_exit(0).assert_changed("h1", &["etcd-config", "etcd-member"]);
}
