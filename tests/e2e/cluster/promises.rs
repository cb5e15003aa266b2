//! A saved plan binds the states that run in the controller, and applies in an unchanged world.

use serde_json::json;

use super::fixture::{Cluster, Version};
use crate::support::Finished;

/// One host that runs the package's own etcd, which the states find with no arguments.
fn plain_etcd() -> Option<Cluster> {
    let cluster = Cluster::new(1, Version::Installed, false)?;
    cluster.lab.sh("h1", "systemctl start etcd");
    cluster.project.state("top.sls", "base: {'*': [main]}");
    Some(cluster)
}

/// Saves a plan of `state`, with the ID `it`, and applies it while `meanwhile` runs just before.
fn apply_despite(cluster: &Cluster, meanwhile: &str, state: &str) -> Finished {
    // On its input, the script is out of the plan's sight, as another admin's work would be.
    let meanwhile = json!(meanwhile);
    let states =
        format!("meanwhile: {{cmd.run: [name: bash, stdin: {meanwhile}]}}\nit: {{{state}}}");
    cluster.project.state("top.sls", "base: {'*': [main]}").state("main.sls", &states);
    cluster.save_plan("h1");
    cluster.apply_plan()
}

#[track_caller]
fn assert_drifted(run: &Finished, cause: &str) {
    run.assert_exit(5).assert_comment("h1", "it", cause);
    assert_eq!(run.state("h1", "it")["changes"], json!({}), "{run}");
}

fn values(cluster: &Cluster, prefix: &str) -> String {
    cluster.etcdctl("h1", &format!("get --prefix {prefix} --print-value-only"))
}

#[test]
fn a_plan_permits_only_the_keys_and_values_that_it_saw() {
    let Some(cluster) = plain_etcd() else { return };
    let absent = "etcd.key_absent: [name: /old/, prefix: true]";

    // The plan says that there is nothing to delete, and etcd is down at the state's first look.
    let outage = "etcdctl put /old/0 a; systemctl stop etcd; systemd-run sh -c 'sleep 3; systemctl start etcd'";
    assert_drifted(&apply_despite(&cluster, outage, absent), "delete etcd key /old/0");

    assert_drifted(
        &apply_despite(&cluster, "etcdctl put /old/1 b", absent),
        "delete etcd key /old/1",
    );
    assert_drifted(&apply_despite(&cluster, "etcdctl put /old/1 c", absent), "/old/1 has changed");
    let present = "etcd.key_present: [name: /old/1, value: e]";
    assert_drifted(&apply_despite(&cluster, "etcdctl put /old/1 d", present), "/old/1 has changed");
    assert_eq!(values(&cluster, "/old/"), "a\nd");

    // Doing less, or the same to a key that was put again as it was, is as planned.
    let less = apply_despite(&cluster, "etcdctl del /old/0; etcdctl put /old/1 d", absent);
    assert_eq!(less.assert_exit(0).state("h1", "it")["changes"], json!({"deleted keys": 1}));
}

#[test]
fn a_plan_carries_keys_forward_and_deletes_more_than_fit_in_a_transaction() {
    let Some(cluster) = plain_etcd() else { return };
    cluster.lab.sh("h1", r#"
        for batch in $(seq 12); do
          { echo; seq -f "put /old/$batch-%g x" 100; echo; echo; } | etcdctl txn
        done
        for big in 1 2 3 4 5; do head -c 1000000 /dev/zero | tr '\0' x | etcdctl put /old/0-$big; done
        etcdctl put /old0 outside; etcdctl put /old/kept same
    "#);
    cluster.project.state(
        "main.sls",
        "
        /old/new: {etcd.key_present: [value: brief]}
        /old/: {etcd.key_absent: [prefix: true]}
        /old/kept: {etcd.key_present: [value: same]}
    ",
    );
    let planned = cluster.save_plan("h1").state("h1", "/old/")["changes"].take();
    assert_eq!(planned, json!({"deleted keys": 1207}));
    assert_eq!(cluster.apply_plan().assert_exit(0).state("h1", "/old/")["changes"], planned);
    assert_eq!(values(&cluster, "/old"), "same\noutside");
}

#[test]
fn a_plan_permits_the_removal_of_only_the_member_that_it_named() {
    let Some(cluster) = plain_etcd() else { return };
    let add = "etcdctl member add x --learner --peer-urls http://127.0.0.1:12380";
    cluster.lab.sh("h1", add);
    let replace = format!(
        "etcdctl member remove $(etcdctl member list | grep 12380 | cut -d, -f1); sleep 1; {add}"
    );
    let absent = "etcd.absent: [name: 'http://127.0.0.1:12380']";
    assert_drifted(&apply_despite(&cluster, &replace, absent), "remove etcd member");
    assert_eq!(cluster.members("h1").len(), 2);
    apply_despite(&cluster, "true", absent).assert_exit(0);
    assert_eq!(cluster.members("h1").len(), 1);
}

#[test]
fn a_generated_file_replaces_only_the_file_that_the_plan_saw() {
    let Some(cluster) = plain_etcd() else { return };
    let snapshot = "etcd.snapshot: [name: /root/new/etcd.db, max_age: 0, makedirs: true]";
    apply_despite(&cluster, "true", snapshot).assert_exit(0);
    apply_despite(&cluster, "true", snapshot)
        .assert_exit(0)
        .assert_changed("h1", &["meanwhile", "it"]);
    let edited = apply_despite(&cluster, "echo precious >/root/new/etcd.db", snapshot);
    assert_drifted(&edited, "/root/new/etcd.db");
    assert_eq!(cluster.lab.read("h1", "/root/new/etcd.db"), "precious\n");
}

#[test]
fn a_state_that_fails_half_way_reports_its_change_and_owes_its_watcher() {
    let Some(cluster) = plain_etcd() else { return };
    // No route can be set to this host, which is not on the link.
    let far = r#"'{"subnet": "10.244.7.0/24", "address": "192.0.2.1"}'"#;
    cluster.etcdctl("h1", &format!("put /saltmarsh/cni/hosts/far {far}"));
    cluster.project.state(
        "main.sls",
        "
        it: {cni.configured: [network: 10.244.0.0/16]}
        watcher: {cmd.wait: [name: touch /root/reacted, watch: [cni: it]]}
    ",
    );
    let failed = cluster.highstate();
    failed.assert_exit(1).assert_comment("h1", "it", "cannot set the routes");
    let changes = failed.state("h1", "it")["changes"].take();
    assert_eq!(changes["claims"], json!({"h1": "10.244.0.0/24"}), "{failed}");
    assert_eq!(changes["conflist"], "/etc/cni/net.d/10-pods.conflist");
    assert!(!cluster.lab.exists("h1", "/root/reacted"));

    // Mended by hand, so that the state itself has nothing left to change.
    cluster.lab.sh(
        "h1",
        "etcdctl del /saltmarsh/cni/hosts/far; : >/etc/cni/routes; systemctl enable cni-routes",
    );
    cluster.highstate().assert_exit(0).assert_changed("h1", &["watcher"]);
    assert!(cluster.lab.exists("h1", "/root/reacted"));
}

#[test]
fn each_step_in_the_life_of_a_cluster_is_applied_from_a_saved_plan() {
    let Some(cluster) = Cluster::new(3, Version::Installed, false) else { return };
    let Cluster { lab, project, .. } = &cluster;
    project.state("top.sls", "base: {'*': [etcd, cni]}");
    let converge = |settings: &str, target: &str| {
        cluster.pillar(settings).save_plan(target);
        cluster.apply_plan().assert_exit(0);
    };
    converge("members: [h1]", "h1");

    // Two join at once, and one of them still runs the package's cluster.
    lab.sh("h3", "systemctl enable --now etcd");
    converge("members: [h1, h2, h3]", "*");
    assert_eq!(cluster.members("h3"), ["h1", "h2", "h3"]);

    let tuned = "members: [h1, h2, h3], config: {snapshot-count: 5000}";
    lab.sh("h2", "systemctl disable --now etcd");
    converge(tuned, "*");
    assert!(lab.hosts().all(|host| lab.read(host, "/etc/etcd/etcd.env").contains("5000")));
    cluster.assert_converged();

    // The settings that a restart would replace have been edited, so the member is not even stopped.
    let before = cluster.process("h1");
    lab.sh("h1", "echo '# new' >>/etc/etcd/wanted.env");
    let edited = apply_despite(&cluster, "echo '# mine' >>/etc/etcd/etcd.env", "etcd.running: []");
    assert_drifted(&edited, "/etc/etcd/etcd.env");
    assert_eq!(cluster.process("h1"), before);
}

#[test]
fn a_plan_permits_taking_out_the_learner_that_it_added() {
    let Some(cluster) = Cluster::new(2, Version::Installed, true) else { return };
    cluster.pillar("members: [h1]").highstate().assert_exit(0);
    // The plan cannot see that the package's cluster is stopped, as there is no certificate yet.
    cluster.lab.sh("h2", "systemctl enable --now etcd; ip rule add dport 2380 prohibit");
    cluster.pillar("members: [h1, h2]").save_plan("*");
    let failed = cluster.apply_plan();
    failed.assert_exit(1).assert_comment("h2", "etcd-member", "The learner was removed again");
    failed.assert_never_says("could not be stopped");
    assert_eq!(cluster.members("h1"), ["h1"]);
    assert_eq!(cluster.process("h2"), "0");
}

#[test]
fn a_plan_leaves_open_what_hangs_on_another_hosts_change_to_etcd() {
    let Some(cluster) = Cluster::new(2, Version::Installed, false) else { return };
    let Cluster { lab, project, .. } = &cluster;
    cluster.pillar("members: [h1]").highstate().assert_exit(0);
    project.state("top.sls", "base: {'*': [main]}").state(
        "main.sls",
        "
        {% if grains.id == 'h2' %}
        pods: {cni.configured: [network: 10.244.0.0/16]}
        key: {etcd.key_present: [name: /turn, value: h2, require: [cni: pods]]}
        {% else %}
        key: {etcd.key_absent: [name: /turn, require: [{etcd: key, hosts: h2}]]}
        pods: {cni.configured: [network: 10.244.0.0/16, require: [etcd: key]]}
        {% endif %}
    ",
    );
    cluster.highstate().assert_exit(0);
    let old = r#"'{"subnet": "10.244.1.0/24", "address": "10.77.0.9"}'"#;
    cluster.etcdctl("h1", &format!("put /saltmarsh/cni/hosts/h2 {old}"));
    cluster.one("apply", "h1", "cni.configured: [network: 10.244.0.0/16]").assert_exit(0);

    let plan = cluster.save_plan("*");
    plan.assert_comment("h1", "key", "known after another host's change");
    plan.assert_comment("h1", "pods", "known after the new address of h2");
    cluster.apply_plan().assert_exit(0).assert_changed("h1", &["key", "pods"]);
    assert!(lab.sh("h1", "ip route show proto 153").contains("10.244.1.0/24 via 10.77.0.2"));
}

#[test]
fn a_plan_applies_when_a_certificate_follows_its_issuers_renewal() {
    let Some(cluster) = Cluster::new(1, Version::Installed, false) else { return };
    let apply_plan = |authority: &str| {
        cluster.project.state("top.sls", "base: {'*': [main]}").state("main.sls", &format!("
            /pki/key: {{x509.private_key_managed: [algo: ec, makedirs: true]}}
            /pki/ca:
              x509.certificate_managed: [signing_private_key: /pki/key, CN: {authority}, basicConstraints: 'CA:true']
            /pki/leaf:
              x509.certificate_managed: [signing_private_key: /pki/key, signing_cert: /pki/ca, CN: leaf, mode: '0640']
        "));
        cluster.save_plan("h1");
        cluster.apply_plan()
    };
    apply_plan("old").assert_exit(0);
    apply_plan("new").assert_exit(0).assert_changed("h1", &["/pki/ca", "/pki/leaf"]);
    cluster.lab.sh("h1", "openssl verify -CAfile /pki/ca /pki/leaf; chmod 600 /pki/leaf");
    apply_plan("new").assert_exit(0).assert_changed("h1", &["/pki/leaf"]);
}
