//! From bare hosts to a cluster.

use super::fixture::{Cluster, Version};
use super::pod_network::attach_pod;

on_both_versions!(bare_hosts_become_a_tls_cluster_whose_pods_reach_each_other);
fn bare_hosts_become_a_tls_cluster_whose_pods_reach_each_other(version: Version) {
    let Some(cluster) = Cluster::new(4, version, true) else { return };
    let Cluster { lab, project, .. } = &cluster;
    lab.stock(&["containernetworking-plugins", "iputils-ping"]);
    lab.sh("h1", "apt-get install -y iputils-ping");
    // As after installing the package.
    lab.sh("h2", "systemctl start etcd");
    project.state("top.sls", "base: {'*': [etcd, cni]}");
    cluster.pillar("members: [h3, h1, h2]");
    let first_three = ["highstate", "--target", "h[123]"];

    cluster.save_plan("h[123]");
    assert!(!lab.exists("h1", "/etc/etcd"));

    let apply = cluster.command(&["apply"]).args(first_three);
    cluster.apply_plan().assert_exit(0).assert_never_says("PRIVATE KEY");
    assert_eq!(cluster.members("h2"), ["h1", "h2", "h3"]);
    assert!(lab.exists("h2", "/var/lib/etcd/default/member/wal"));
    let anonymous = "etcdctl --endpoints=https://h1:2379 --cacert=/etc/etcd/pki/ca.crt --command-timeout=1s get k";
    assert!(!lab.try_sh("h2", anonymous).status.success());

    attach_pod(lab, "h1");
    lab.sh("h1", &format!("ip netns exec pod ping -c1 -W10 {}", attach_pod(lab, "h3")));
    apply
        .run()
        .assert_exit(0)
        .assert_changed("h1", &[])
        .assert_changed("h2", &[])
        .assert_changed("h3", &[]);
    cluster.command(&["plan"]).args(first_three).run().assert_exit(0);

    let processes = || ["h1", "h2", "h3"].map(|host| cluster.process(host));
    let before = processes();
    let plan = cluster.pillar("members: [h3, h1, h2, h4]").save_plan("*");
    assert_eq!(plan.state("h4", "etcd-registered")["changes"]["learner"], "https://10.77.0.4:2380");
    cluster.apply_plan().assert_exit(0).assert_changed("h1", &["pod-network"]);
    assert_eq!(cluster.members("h4"), ["h1", "h2", "h3", "h4"]);
    assert_eq!(processes(), before);
    lab.sh("h1", &format!("ip netns exec pod ping -c1 -W10 {}", attach_pod(lab, "h4")));

    let keys = lab.hosts().map(|host| lab.sh(host, "sha256sum /etc/etcd/pki/*.key | cut -c-64"));
    let keys: Vec<_> = keys.collect();
    let distinct: std::collections::HashSet<_> = keys.iter().flat_map(|it| it.lines()).collect();
    assert_eq!(distinct.len(), 8);
    lab.assert_clean();
}

on_both_versions!(running_needs_a_linearizable_read_and_its_wait_is_bounded);
fn running_needs_a_linearizable_read_and_its_wait_is_bounded(version: Version) {
    let Some(cluster) = Cluster::new(2, version, false) else { return };
    cluster.pillar("members: [h1]").highstate().assert_exit(0);
    cluster.etcdctl("h1", "put early bird");
    let joined = cluster.pillar("members: [h1, h2]").highstate();
    joined.assert_exit(0).assert_comment("h2", "etcd-member", "serves a linearizable read");
    assert_eq!(cluster.etcdctl("h2", "get early --print-value-only"), "bird");

    // h2 now runs, and tells its status and its old data, but has no quorum.
    cluster.lab.sh("h1", "systemctl kill --signal STOP etcd");
    assert_eq!(cluster.etcdctl("h2", "get early --print-value-only --consistency s"), "bird");
    let waited = cluster.one("apply", "h2", "etcd.running: [timeout: 15s]");
    waited.assert_exit(1).assert_comment(
        "h2",
        "it",
        "waiting up to 15s for a linearizable read through h2",
    );
    assert_eq!(waited.state("h2", "it")["status"], "timed_out");
    waited.assert_never_says("learner");
}

#[test]
fn the_members_default_to_the_control_plane() {
    let Some(cluster) = Cluster::new(2, Version::Installed, true) else { return };
    cluster.project.common_pillar("kubernetes: {control_plane: [h1], workers: [h2]}");
    cluster.highstate().assert_exit(0).assert_changed("h2", &[]);
    cluster.one("apply", "h2", "etcd.key_present: [name: from, value: h2]").assert_exit(0);
    assert_eq!(cluster.etcdctl("h1", "get from --print-value-only"), "h2");
}

#[test]
fn no_second_cluster_is_started_while_the_first_is_out_of_reach() {
    let Some(cluster) = Cluster::new(2, Version::Installed, false) else { return };
    let Cluster { lab, project, .. } = &cluster;
    cluster.pillar("members: [h2]").highstate().assert_exit(0);

    // h1 comes first in the inventory, so it is the one that would found a cluster.
    cluster.pillar("members: [h1, h2], wait: 1s");
    lab.cut("h2");
    let cut = cluster.command(&["apply", "highstate", "--connect-timeout", "5"]).run();
    cut.assert_comment(
        "h1",
        "etcd-registered",
        "no new cluster is started while h2 cannot be inspected",
    );
    lab.heal("h2");

    lab.sh("h2", "systemctl stop etcd");
    let only_h1 = cluster.command(&["apply", "highstate", "--target", "h1"]);
    only_h1.run().assert_comment("h1", "etcd-registered", "no etcd member serves a read");

    lab.sh("h2", "mv /var/lib/etcd/cluster/member /root");
    only_h1.run().assert_comment("h1", "etcd-registered", "whose data no member has");
    assert_eq!(cluster.process("h1"), "0");

    lab.sh("h2", "mv /root/member /var/lib/etcd/cluster");
    cluster.pillar("members: [h1, h2]").highstate().assert_exit(0);
    assert_eq!(cluster.members("h1"), ["h1", "h2"]);

    project.common_pillar("etcd: {members: [h1, h2]}");
    let before = cluster.process("h1");
    cluster.highstate().assert_comment("h1", "etcd-prepared", "neither the address nor `tls`");
    assert_eq!(cluster.process("h1"), before);
}

#[test]
fn the_package_is_installed_where_there_is_no_etcd() {
    let Some(cluster) = Cluster::new(1, Version::Installed, true) else { return };
    cluster.lab.sh("h1", "
        mkdir -p /tmp/deb/DEBIAN /srv/repo
        cp -a /var/lib/dpkg/info/etcd-server.postinst /tmp/deb/DEBIAN/postinst
        cp -a --parents /usr/bin/etcd /lib/systemd/system/etcd.service /tmp/deb
        dpkg-query --status etcd-server | grep -E '^(Package|Version|Architecture|Maintainer|Description):' >/tmp/deb/DEBIAN/control
        dpkg-deb -Znone --build /tmp/deb /srv/repo/etcd.deb
        cat /tmp/deb/DEBIAN/control >>/srv/repo/Packages
        printf 'Filename: ./etcd.deb\\nSize: %s\\nSHA256: %s\\n' $(stat -c %s /srv/repo/etcd.deb) $(sha256sum </srv/repo/etcd.deb | cut -c-64) >>/srv/repo/Packages
        dpkg --purge etcd-server
        apt-get update
    ");
    cluster.pillar("members: [h1]").command(&["plan", "highstate"]).run().assert_exit(2);
    let installed = cluster.highstate();
    assert!(
        installed.assert_exit(0).state("h1", "etcd-prepared")["changes"]["stopped"].is_string()
    );
    assert_eq!(cluster.members("h1"), ["h1"]);
    cluster.assert_converged();
}
