//! Joins that go wrong. The cluster has one member, which a bad second voter would stop.

use super::fixture::{Cluster, DATA, Version};
use crate::support::{Finished, Signal, wait_until};

const BOTH: &str = "members: [h1, h2]";

fn one_member_and_a_writer(version: Version, tls: bool) -> Option<Cluster> {
    let cluster = Cluster::new(2, version, tls)?;
    cluster.pillar("members: [h1]").highstate().assert_exit(0);
    cluster.start_writing("h1");
    cluster.pillar(BOTH);
    Some(cluster)
}

#[track_caller]
fn assert_refused(cluster: &Cluster, run: &Finished, state: &str, cause: &str) {
    run.assert_exit(1).assert_failed("h1", &[]).assert_comment("h2", state, cause);
    assert_eq!(cluster.members("h1"), ["h1"], "{run}");
    cluster.assert_no_write_failed("h1");
}

on_both_versions!(a_joiner_that_cannot_start_fails_with_the_cause_and_is_never_a_voter);
fn a_joiner_that_cannot_start_fails_with_the_cause_and_is_never_a_voter(version: Version) {
    let Some(cluster) = one_member_and_a_writer(version, true) else { return };
    missing_binary(&cluster);
    port_taken(&cluster);
    foreign_data_folder(&cluster);
    crash_at_start(&cluster);
    peer_link_cut(&cluster);
    death_after_catching_up(&cluster);

    let mended = cluster.highstate();
    assert!(
        mended.assert_exit(0).state("h2", "etcd-registered")["changes"]["set aside"].is_string()
    );
    cluster.lab.sh("h2", &format!("test -d {DATA}/removed-*/wal"));
    assert_eq!(cluster.members("h2"), ["h1", "h2"]);
    cluster.assert_no_write_failed("h1");
}

fn missing_binary(cluster: &Cluster) {
    cluster.lab.sh("h2", "mv /usr/bin/etcd /usr/bin/etcd.real");
    assert_refused(
        cluster,
        &cluster.highstate(),
        "etcd-prepared",
        "binary /usr/bin/etcd is missing",
    );
    cluster.lab.sh("h2", "ln -s etcd.real /usr/bin/etcd");
}

fn port_taken(cluster: &Cluster) {
    cluster.listen_silently("h2", 2380);
    assert_refused(
        cluster,
        &cluster.highstate(),
        "etcd-prepared",
        "port 2380 on 10.77.0.2 is already in use",
    );
    cluster.lab.sh("h2", "systemctl stop silent");
}

fn foreign_data_folder(cluster: &Cluster) {
    cluster.in_background("h2", "foreign", &format!("exec etcd --data-dir {DATA}"));
    cluster.wait_until("h2", "etcdctl put precious data");
    let checksums = format!("systemctl stop foreign || true; cksum {DATA}/member/snap/db");
    let before = cluster.lab.sh("h2", &checksums);
    assert_refused(cluster, &cluster.highstate(), "etcd-prepared", "is a foreign data folder");
    assert_eq!(cluster.lab.sh("h2", &checksums), before);
    cluster.lab.sh("h2", &format!("mv {DATA} /root/foreign-data"));
}

fn crash_at_start(cluster: &Cluster) {
    cluster.lab.write(
        "h2",
        "/usr/local/bin/etcd",
        r#"
        #!/bin/sh
        [ "$1" != --version ] || exec etcd.real --version
        echo 'panic: out of luck' >&2
        exit 2
    "#,
    );
    cluster.lab.sh("h2", "chmod +x /usr/local/bin/etcd");
    assert_refused(cluster, &cluster.highstate(), "etcd-member", "panic: out of luck");
    cluster.lab.sh("h2", "rm /usr/local/bin/etcd");
}

fn peer_link_cut(cluster: &Cluster) {
    cluster.lab.sh("h2", "ip rule add dport 2380 prohibit");
    assert_refused(
        cluster,
        &cluster.highstate(),
        "etcd-member",
        "cannot fetch cluster info from peer urls",
    );
    cluster.lab.sh("h2", "ip rule del dport 2380 prohibit");
}

/// etcd itself would promote this learner.
fn death_after_catching_up(cluster: &Cluster) {
    let apply = cluster.command(&["apply", "highstate"]).spawn();
    apply.wait_for_output("the learner has caught up");
    cluster.lab.sh("h2", "systemctl kill --signal KILL etcd");
    assert_refused(cluster, &apply.wait(), "etcd-member", "etcd exited");
}

#[test]
fn a_joiner_that_freezes_or_is_cut_off_is_removed_again() {
    let Some(cluster) = one_member_and_a_writer(Version::Installed, true) else { return };
    // Its process lives on, so only the check before promotion can tell.
    let apply =
        cluster.pillar(&format!("{BOTH}, timeout: 21s")).command(&["apply", "highstate"]).spawn();
    apply.wait_for_output("the learner has caught up");
    cluster.lab.sh("h2", "systemctl kill --signal STOP etcd");
    assert_refused(&cluster, &apply.wait(), "etcd-member", "https://10.77.0.2:2379 did not answer");

    let apply = cluster.pillar(BOTH).command(&["apply", "highstate"]).spawn();
    apply.wait_for_output("the learner has caught up");
    cluster.lab.cut("h2");
    apply.wait_for_output("the link to the host is cut");
    wait_until("the learner is removed", || cluster.members("h1") == ["h1"]);
    cluster.lab.heal("h2");
    assert_eq!(apply.wait().status.code(), Some(1));
    assert_eq!(cluster.members("h1"), ["h1"]);
    cluster.assert_no_write_failed("h1");
}

on_both_versions!(in_contrast_a_plain_voting_add_loses_quorum);
fn in_contrast_a_plain_voting_add_loses_quorum(version: Version) {
    let Some(cluster) = one_member_and_a_writer(version, false) else { return };
    cluster.assert_no_write_failed("h1");
    cluster.etcdctl("h1", "member add h2 --peer-urls http://10.77.0.2:2380");
    cluster.wait_until("h1", "grep -v '^OK$' /root/writes");
    assert!(!cluster.lab.try_sh("h1", "etcdctl --command-timeout 1s get counter").status.success());
}

on_both_versions!(a_join_is_completed_after_the_controller_is_killed_at_each_step);
fn a_join_is_completed_after_the_controller_is_killed_at_each_step(version: Version) {
    let Some(cluster) = one_member_and_a_writer(version, true) else { return };
    let (lab, etcdctl) = (&cluster.lab, cluster.etcdctl_line());
    let steps = [
        ("certified", "h2", "test -e /etc/etcd/pki/authority.crt".to_owned()),
        ("added", "h1", format!("{etcdctl} member list | grep unstarted")),
        ("recorded", "h2", "test -e /etc/etcd/membership.env".to_owned()),
        ("started", "h2", "systemctl is-active etcd".to_owned()),
        ("caught up", "h1", format!("{etcdctl} member list | grep 'started, h2,.*true$'")),
        ("promoted", "h1", format!("{etcdctl} member list | grep 'started, h2,.*false$'")),
    ];
    for (step, host, reached) in steps {
        // A slow link keeps the steps apart, and the last state keeps the run from ending.
        lab.delay(20);
        cluster.project.state(
            "slow.sls",
            "{include: [etcd], linger: {cmd.run: [name: sleep 600, order: last]}}",
        );
        let apply = cluster.command(&["apply", "slow", "--target", "h2"]).spawn();
        cluster.wait_until(host, &reached);
        apply.signal(Signal::KILL);
        assert_eq!(apply.wait().status.code(), None, "the run outlived the step {step}");
        lab.delay(0);
        cluster.wait_until("h2", "flock --nonblock /var/lib/saltmarsh/lock true");

        cluster.highstate().assert_exit(0);
        assert_eq!(cluster.members("h2"), ["h1", "h2"], "after the step {step}");
        cluster.assert_no_write_failed("h1");

        cluster.one("apply", "h1", "etcd.absent: [name: h2]").assert_exit(0);
        lab.sh("h2", &format!("systemctl stop etcd; rm -r {DATA}/member /etc/etcd/membership.env"));
    }
}
