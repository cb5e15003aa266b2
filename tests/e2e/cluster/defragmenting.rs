//! etcd.defragmented.

use serde_json::json;

use super::fixture::{Cluster, Version};

const STATE: &str = "etcd.defragmented: [wait: 2s]";

on_both_versions!(room_is_won_back_and_the_alarm_cleared);
fn room_is_won_back_and_the_alarm_cleared(version: Version) {
    let Some(cluster) = Cluster::new(2, version, version == Version::Next) else { return };
    let (lab, etcdctl) = (&cluster.lab, cluster.etcdctl_line());
    let pillar = "members: [h1, h2], config: {quota-backend-bytes: 5000000}";
    cluster.pillar(pillar).highstate().assert_exit(0);
    cluster.one("apply", "h1", STATE).assert_exit(0).assert_changed("h1", &[]);
    let size = |host| cluster.status(host)["dbSize"].as_u64().unwrap();
    let put = format!("yes | head -c 200000 | {etcdctl} put big$((n += 1)) && sleep 0.12");

    lab.sh("h1", &format!("while {put}; do :; done"));
    let full = cluster.one("apply", "h1", STATE);
    full.assert_exit(1).assert_says("its cause is not gone").assert_says("of a quota of 5.0 MB");
    assert!(cluster.etcdctl("h1", "alarm list").contains("NOSPACE"));
    cluster.etcdctl("h1", "del --prefix big");
    cluster.command(&["plan", "one", "--target", "h1", "-o", "plan"]).run().assert_exit(2);
    cluster.apply_plan().assert_exit(0);
    assert_eq!(cluster.etcdctl("h1", "alarm list"), "");
    assert!(size("h1").max(size("h2")) < 1_000_000);

    lab.sh("h1", &format!("for _ in {{1..12}}; do {put}; done; {etcdctl} del --prefix big"));
    cluster.etcdctl(
        "h1",
        &format!("compact --physical {}", cluster.status("h1")["header"]["revision"]),
    );
    let status = cluster.status("h1");
    let leads = status["leader"] == status["header"]["member_id"];
    let order = if leads { ["h2", "h1"] } else { ["h1", "h2"] };
    // Freed pages count as unused only after further commits.
    lab.sh("h1", &format!("for _ in 1 2 3; do {etcdctl} put a b; sleep 0.15; done"));
    let planned = cluster.one("plan", "h1", STATE).assert_exit(2).state("h1", "it");
    assert_eq!(planned["changes"], json!({"defragmented": ["h1", "h2"]}));
    let done = cluster.one("apply", "h1", STATE).assert_exit(0).state("h1", "it");
    for (place, host) in order.into_iter().enumerate() {
        assert!(
            done["changes"]["defragmented"][place].as_str().unwrap().starts_with(host),
            "{done}"
        );
        assert!(size(host) < 1_000_000);
    }
    cluster.one("plan", "h1", STATE).assert_exit(0);
}
