//! Several controllers at one cluster.

use super::fixture::{Cluster, Version};
use crate::support::Signal;

const THREE: &str = "members: [h1, h2, h3], wait: 1s";
const WAITS: &str = "another run holds the cluster's lock";

#[test]
fn two_controllers_take_down_only_one_member() {
    let Some(cluster) = Cluster::new(3, Version::Installed, false) else { return };
    cluster.pillar("members: [h1, h2, h3]").highstate().assert_exit(0);
    // A member goes on serving while it is being stopped, until the test lets it go.
    for host in ["h1", "h2"] {
        cluster.lab.sh(host, r#"
            mkdir /etc/systemd/system/etcd.service.d
            printf '[Service]\nExecStop=/bin/sh -c "while test -e /run/hold; do sleep 0.05; done"\n' \
              >/etc/systemd/system/etcd.service.d/slow.conf
            systemctl daemon-reload
        "#);
    }
    a_bad_change_from_both(&cluster);
    a_lost_lease_stops_its_holder(&cluster);
    a_killed_controllers_lock_expires(&cluster);
    assert_eq!(cluster.status("h2")["header"]["revision"], 1, "a key was written");
    assert_eq!(cluster.etcdctl("h2", "lease list"), "found 0 leases");
}

fn apply_to(cluster: &Cluster, host: &str) -> crate::support::Invocation {
    cluster.command(&["apply", "highstate", "--target", host])
}

fn await_stop(cluster: &Cluster, host: &str) {
    cluster.wait_until(host, "systemctl is-active etcd | grep deactivating");
}

fn a_bad_change_from_both(cluster: &Cluster) {
    let before = cluster.process("h2");
    cluster.pillar(&format!("{THREE}, config: {{heartbeat-interval: 5000}}"));
    cluster.lab.sh("h1", "touch /run/hold");
    let first = apply_to(cluster, "h1").spawn();
    await_stop(cluster, "h1");
    // All three still serve, so a check of health alone would let h2 stop too.
    cluster.etcdctl("h1", "get quorum");
    let second = apply_to(cluster, "h2").spawn();
    second.wait_for_output(WAITS);
    cluster.lab.sh("h1", "rm /run/hold");
    first.wait().assert_exit(1).assert_comment("h1", "etcd-member", "etcd exited");
    let second = second.wait();
    second.assert_exit(1).assert_comment("h2", "etcd-member", "not restarted");
    second.assert_comment("h2", "etcd-member", "h1 is not healthy");
    assert_eq!(cluster.process("h2"), before);
    cluster.etcdctl("h3", "get quorum");
    cluster.pillar(THREE).highstate().assert_exit(0);
}

fn a_lost_lease_stops_its_holder(cluster: &Cluster) {
    // The last thing that a restart does before it stops the member is to ask for the version.
    let revoke = "etcdctl lease list | tail -n +2 | xargs -rn1 etcdctl lease revoke >&2";
    cluster.wrap_etcd("h2", revoke, "");
    let before = cluster.process("h2");
    let lost = apply_to(cluster, "h2").run();
    lost.assert_exit(1).assert_comment("h2", "etcd-member", "has lost the cluster's lock");
    assert_eq!(cluster.process("h2"), before);

    // A member that is being stopped already is not left down. The stop outlasts a renewal.
    cluster.wrap_etcd("h2", "", "");
    cluster.lab.sh("h2", "touch /run/hold");
    let apply = apply_to(cluster, "h2").spawn();
    await_stop(cluster, "h2");
    cluster.lab.sh("h2", &format!("{revoke}; sleep 3; rm /run/hold"));
    apply.wait().assert_exit(1).assert_comment("h2", "etcd-member", "has lost the cluster's lock");
    assert!(![&*before, "0"].contains(&&*cluster.process("h2")));
    cluster.wait_until("h2", "etcdctl get quorum");
}

fn a_killed_controllers_lock_expires(cluster: &Cluster) {
    cluster.pillar(&format!("{THREE}, config: {{snapshot-count: 5000}}"));
    cluster.lab.sh("h1", "touch /run/hold");
    let killed = apply_to(cluster, "h1").spawn();
    await_stop(cluster, "h1");
    killed.signal(Signal::KILL);
    killed.wait();
    cluster.project.state("one.sls", "h3: {etcd.absent: [wait: 1s]}");
    let removal = cluster.command(&["apply", "one", "--target", "h2"]).spawn();
    removal.wait_for_output(WAITS);
    // It saw three healthy voters before it asked for the lock.
    cluster.lab.sh("h1", "rm /run/hold");
    removal.wait().assert_exit(1).assert_comment("h2", "h3", "removing h3 would break quorum");
    assert_eq!(cluster.members("h2"), ["h1", "h2", "h3"]);
    apply_to(cluster, "h1").run().assert_exit(0);
    cluster.one("apply", "h2", "etcd.absent: [name: h3]").assert_exit(0).assert_never_says(WAITS);
}
