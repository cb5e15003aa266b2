//! A cluster after it has formed: keys, snapshots, rolling changes, shrinking and repair.

use serde_json::json;

use super::fixture::{Cluster, DATA, Version, next_version_archive};

const THREE: &str = "members: [h1, h2, h3]";
const HOSTS: [&str; 3] = ["h1", "h2", "h3"];

fn three_members(version: Version) -> Option<Cluster> {
    let cluster = Cluster::new(3, version, true)?;
    cluster.pillar(THREE).highstate().assert_exit(0);
    Some(cluster)
}

on_both_versions!(a_cluster_is_used_repaired_and_shrunk);
fn a_cluster_is_used_repaired_and_shrunk(version: Version) {
    let Some(cluster) = three_members(version) else { return };
    keys_follow_their_plan(&cluster);
    a_snapshot_can_be_restored(&cluster);
    a_cluster_that_is_stopped_as_a_whole_comes_back(&cluster);
    the_founder_is_replaced_after_losing_everything(&cluster);
    shrinking_keeps_quorum_and_moves_leadership(&cluster);
}

/// The plan announces what the apply then does, and changes nothing itself.
#[track_caller]
fn converge(cluster: &Cluster, state: &str) -> serde_json::Value {
    let changes = |verb, exit| {
        cluster.one(verb, "h2", state).assert_exit(exit).state("h2", "it")["changes"].take()
    };
    let planned = changes("plan", 2);
    assert_eq!(changes("apply", 0), planned);
    assert_eq!(changes("apply", 0), json!({}));
    planned
}

fn keys_follow_their_plan(cluster: &Cluster) {
    let changes = converge(cluster, "etcd.key_present: [name: /a/b, value: 7]");
    assert_eq!(changes, json!({"value": {"old": null, "new": "7"}}));
    assert_eq!(cluster.etcdctl("h3", "get /a/b --print-value-only"), "7");
    cluster.etcdctl("h3", "put /a/c 8");
    cluster.etcdctl("h3", "put /ab kept");
    let absent = "etcd.key_absent: [name: /a/, prefix: true, endpoints: 'https://h1:2379']";
    assert_eq!(converge(cluster, absent), json!({"deleted keys": 2}));
    assert_eq!(cluster.etcdctl("h3", "get /a --prefix"), "/ab\nkept");
}

fn a_snapshot_can_be_restored(cluster: &Cluster) {
    converge(cluster, "etcd.snapshot: [name: /root/etcd.db, max_age: 1h]");
    cluster.lab.sh("h2", "etcdctl snapshot restore /root/etcd.db --data-dir /root/restored");
    cluster.lab.sh("h2", "grep -q kept /root/restored/member/snap/db");
    assert_eq!(
        cluster.lab.sh("h2", "touch -d yesterday /root/etcd.db; stat -c %a /root/etcd.db"),
        "600"
    );
    converge(cluster, "etcd.snapshot: [name: /root/etcd.db, max_age: 1h]");
}

fn a_cluster_that_is_stopped_as_a_whole_comes_back(cluster: &Cluster) {
    HOSTS.iter().for_each(|host| drop(cluster.lab.sh(host, "systemctl stop etcd")));
    cluster.highstate().assert_exit(0).assert_changed("h3", &["etcd-resumed"]);
    cluster.one("apply", "h1", "etcd.healthy: [voters: 3]").assert_exit(0);
}

fn the_founder_is_replaced_after_losing_everything(cluster: &Cluster) {
    let before = cluster.status("h1")["header"].take();
    cluster.lab.sh("h1", &format!("systemctl stop etcd; rm -r {DATA} /etc/etcd"));
    let unhealthy = cluster.one("apply", "h2", "etcd.healthy: [wait: 0]");
    unhealthy.assert_exit(1).assert_comment("h2", "it", "the member h1 is not healthy");
    for verb in ["plan", "apply"] {
        let refused = cluster.one(verb, "h2", "etcd.absent: [name: h3]");
        refused.assert_exit(1).assert_comment("h2", "it", "removing h3 would break quorum");
    }

    cluster.save_plan("*");
    cluster.apply_plan().assert_exit(0);
    let after = cluster.status("h1")["header"].take();
    assert_eq!(after["cluster_id"], before["cluster_id"]);
    assert_ne!(after["member_id"], before["member_id"]);
    assert_eq!(cluster.etcdctl("h1", "get /ab --print-value-only"), "kept");
}

fn shrinking_keeps_quorum_and_moves_leadership(cluster: &Cluster) {
    let leads = |host: &&str| {
        let status = cluster.status(host);
        status["leader"] == status["header"]["member_id"]
    };
    let leader = HOSTS.into_iter().find(leads).unwrap();
    let other = HOSTS.into_iter().find(|host| *host != leader).unwrap();
    let removed = cluster.one("apply", other, &format!("etcd.absent: [name: {leader}]"));
    removed.assert_exit(0).assert_says("after moving leadership");
    assert_eq!(cluster.members(other).len(), 2);
    assert!(cluster.lab.exists(leader, &format!("{DATA}/member/wal")));
}

#[test]
fn changes_of_configuration_and_version_roll_behind_a_health_check() {
    let Some(cluster) = three_members(Version::Installed) else { return };
    let Cluster { lab, project, .. } = &cluster;
    let processes = || HOSTS.map(|host| cluster.process(host));
    let before = processes();

    // It is a valid flag, which etcd refuses only as it starts.
    let broken = cluster
        .pillar(&format!("{THREE}, wait: 1s, config: {{heartbeat-interval: 4321}}"))
        .highstate();
    broken.assert_exit(1).assert_comment("h1", "etcd-member", "heartbeat-interval");
    broken.assert_comment("h3", "etcd-member", "not restarted").assert_comment(
        "h3",
        "etcd-member",
        "h1 is not healthy",
    );
    assert_eq!(processes()[1..], before[1..]);
    assert!(!lab.read("h2", "/etc/etcd/etcd.env").contains("4321"));

    project.write_bytes("states/etcd.tar", &next_version_archive());
    let sum =
        crate::support::Invocation::new("sha256sum").args([project.path("states/etcd.tar")]).run();
    let archive = format!(
        "archive: {{source: 'salt://etcd.tar', source_hash: 'sha256={}'}}",
        &sum.stdout[..64]
    );
    cluster.pillar(&format!("{THREE}, {archive}, config: {{snapshot-count: 5000}}"));
    cluster.save_plan("*");
    cluster.apply_plan().assert_exit(0);
    for host in HOSTS {
        assert!(cluster.status(host)["version"].as_str().unwrap().starts_with("3.5."));
        lab.sh(
            host,
            &format!("grep -q ETCD_SNAPSHOT_COUNT=5000 /proc/{}/environ", cluster.process(host)),
        );
    }
    cluster.assert_converged();
}

#[test]
fn no_member_joins_under_an_alarm() {
    let Some(cluster) = Cluster::new(2, Version::Installed, false) else { return };
    let small = "wait: 1s, config: {quota-backend-bytes: 1000000}";
    cluster.pillar(&format!("members: [h1], {small}")).highstate().assert_exit(0);
    cluster.lab.sh("h1", "while yes | head -c 500000 | etcdctl put big; do :; done");
    let refused = cluster.pillar(&format!("members: [h1, h2], {small}")).highstate();
    refused.assert_comment("h2", "etcd-registered", "the alarm NOSPACE is raised on h1");
    cluster.one("apply", "h1", "etcd.healthy: [wait: 0]").assert_exit(1).assert_says("NOSPACE");
    assert_eq!(cluster.members("h1"), ["h1"]);
}
