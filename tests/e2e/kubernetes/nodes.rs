use std::fs;

use super::cluster::{Pool, eventually, is_cordoned, kubeconfig, report_ready, saltmarsh, setting};
use crate::support::{Invocation, Project, has_kubernetes, local_hosts, repository};

#[test]
fn cordoning_and_uncordoning_are_planned_and_then_done_once() {
    if !has_kubernetes() {
        return;
    }
    Pool::new("cordon");
    let project = Project::new();
    project.state("shut.sls", "cordon-1: kubernetes.cordoned");
    project.state("open.sls", "cordon-1: {kubernetes.uncordoned: [context: token]}");
    for (sls, cordons) in [("shut", true), ("open", false)] {
        saltmarsh(&project, &["plan", sls]).run().assert_exit(2);
        assert_eq!(is_cordoned("cordon-1"), !cordons);
        saltmarsh(&project, &["apply", sls]).run().assert_changed("local", &["cordon-1"]);
        assert_eq!(is_cordoned("cordon-1"), cordons);
        saltmarsh(&project, &["apply", sls]).run().assert_exit(0).assert_changed("local", &[]);
    }
}

#[test]
fn ready_waits_for_the_api_server_a_node_and_a_workload() {
    if !has_kubernetes() {
        return;
    }
    let pool = Pool::new("ready");
    let project = Project::new();
    project.state(
        "main.sls",
        "
        api: kubernetes.ready
        never: {kubernetes.ready: [node: ready-2, timeout: 3]}
        node: {kubernetes.ready: [node: ready-1, version: 1.34.1]}
        web: {kubernetes.ready: [workload: deployment/web, namespace: ready]}
    ",
    );
    report_ready("ready-1", "v1.33.0");
    let running = saltmarsh(&project, &["apply", "main"]).spawn();
    running
        .wait_for_output("until node ready-1 is ready: its kubelet reports the version `v1.33.0`");
    report_ready("ready-1", "v1.34.1");
    running.wait_for_output("until Deployment web is ready");
    pool.workload("deployments");
    let run = running.wait();
    run.assert_failed("local", &["never"]).assert_comment("local", "never", "has not reported");
    assert_eq!(pool.pods()[0]["status"]["phase"], "Running");
}

#[test]
fn the_kubeconfig_is_found_in_the_home_folder_and_runs_no_program() {
    if !has_kubernetes() {
        return;
    }
    let project = Project::new();
    let with_user = |user: &str| {
        let (url, folder) = (setting("url"), setting("folder"));
        project.write("home/.kube/config", &format!("
            current-context: c
            contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
            clusters: [{{name: c, cluster: {{server: '{url}', certificate-authority: {folder}/ca.crt}}}}]
            users: [{{name: u, user: {user}}}]
        "));
        project.local(&["apply", "main"]).json().run()
    };
    project.state("main.sls", "nowhere: kubernetes.cordoned");
    project.write("home/.kube/token", setting("token"));
    with_user("{tokenFile: token}").assert_comment("local", "nowhere", "there is no node nowhere");
    with_user("{token: wrong}").assert_comment("local", "nowhere", "Unauthorized");
    with_user("{exec: {command: touch, args: [$ROOT/ran]}}").assert_says("`exec` is not supported");
    assert!(!project.path("root/ran").exists());
}

#[test]
fn the_example_drains_upgrades_and_uncordons_node_by_node() {
    if !has_kubernetes() {
        return;
    }
    let (pool, nodes) = (Pool::new("roll"), ["roll-1", "roll-2"]);
    pool.workload("statefulsets");
    pool.running("web-0");
    let project = local_hosts(&nodes);
    let example = repository("formulas/examples/node-upgrade/states/upgrade.sls");
    project.write_bytes("states/upgrade.sls", &fs::read(example).unwrap());
    project.state("kubelet", "new").common_pillar(
        "
        kubelet:
          version: v1.34.3
          source: salt://kubelet
          path: $ROOT/{{ grains.id }}
          restart: touch $ROOT/{{ grains.id }}.restarted
    ",
    );
    let upgrade = |arguments: &[&str]| {
        let invocation = project.with_roots(arguments).args(["--inventory", "roster"]);
        invocation.json().env("KUBECONFIG", kubeconfig())
    };
    let steps = ["drain", "kubelet", "restart", "uncordon"];
    upgrade(&["plan", "upgrade"]).run().assert_exit(2).assert_changed("roll-1", &steps);

    let running = upgrade(&["apply", "upgrade"]).spawn();
    for (node, other) in [(nodes[0], nodes[1]), (nodes[1], nodes[0])] {
        eventually("it restarts", || project.path(&format!("root/{node}.restarted")).exists());
        assert!(is_cordoned(node) && !is_cordoned(other));
        assert_eq!(pool.running("web-0")["spec"]["nodeName"], other);
        report_ready(node, "v1.34.3");
    }
    let (first, second) = (running.wait(), upgrade(&["apply", "upgrade"]).run());
    for node in nodes {
        first.assert_exit(0).assert_changed(node, &steps);
        second.assert_exit(0).assert_changed(node, &[]);
        assert!(!is_cordoned(node));
    }
}

#[test]
fn a_client_certificate_of_x509_version_1_is_taken_with_its_own_key() {
    if !has_kubernetes() {
        return;
    }
    let (project, url, folder) = (Project::new(), setting("url"), setting("folder"));
    let issue = format!(
        "openssl req -new -key {folder}/admin.key -subj /O=system:masters/CN=old |
           openssl x509 -req -CA {folder}/ca.crt -CAkey {folder}/ca.key -set_serial 7"
    );
    project.write("home/.kube/old.crt", &Invocation::new("sh").args(["-c", &issue]).run().stdout);
    project.state("main.sls", "nowhere: kubernetes.cordoned");
    for (key, comment) in
        [("admin", "there is no node nowhere"), ("named", "not for the client key")]
    {
        project.write("home/.kube/config", &format!("
            current-context: c
            contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
            clusters: [{{name: c, cluster: {{server: '{url}', certificate-authority: {folder}/ca.crt}}}}]
            users: [{{name: u, user: {{client-certificate: old.crt, client-key: {folder}/{key}.key}}}}]
        "));
        project.local(&["apply", "main"]).json().run().assert_comment("local", "nowhere", comment);
    }
}
