//! One cluster's life, while a client uses it. `make test-cluster` runs this.

use std::collections::HashSet;
use std::io::Write;

use super::incidents;
use super::site::{Site, eventually};
use crate::support::Finished;

const OLD: &str = "binaries: /opt/k8s-1.33";
/// It stays a worker to the end.
const CLIENT: &str = "h4";
/// Makes an archive that is laid out as Kubernetes' own, and prints its hash.
const PACK: &str = "tar -C /opt --sort=name --mtime=@0 --transform 's|^k8s-1.34|kubernetes/server/bin|' \
    -cf /opt/server.tar k8s-1.34 && sha256sum /opt/server.tar | cut -c1-64";

#[test]
#[ignore = "takes a quarter of an hour; run `make test-cluster`"]
fn a_cluster_grows_is_upgraded_shrinks_and_is_restored() {
    let Some(site) = Site::new(5, "1.33") else { return };
    step("one control plane host and one worker");
    site.pillar(&format!("control_plane: [h1], workers: [h4], {OLD}")).plan_and_apply();

    step("a second worker");
    site.pillar(&format!("control_plane: [h1], workers: [h4, h5], {OLD}"));
    incidents::a_silent_etcd_hangs_nothing(&site, "h5");
    site.plan_and_apply();
    site.deploy_workload();
    start_client(&site);

    step("three control plane hosts");
    grow(&site);
    assert_no_call_failed(&site);

    step("the upgrade");
    let new = upgrade(&site);
    assert_no_call_failed(&site);

    step("new certificates");
    // In this order h2 signs for the workers, and its own certificate is not the root.
    renew(&site, &format!("control_plane: [h2, h1, h3], workers: [h4, h5], {new}"));
    assert_no_call_failed(&site);

    step("a broken webhook");
    incidents::a_webhook_without_a_san_is_named(&site);

    step("two hosts leave, and one comes back");
    shrink(&site, &new);

    step("quorum is lost");
    restore(&site);
    assert_no_write_was_lost(&site);
}

fn step(what: &str) {
    // Unlike eprintln!, this is not captured.
    writeln!(std::io::stderr(), "{:.0} {what}", jiff::Timestamp::now()).unwrap();
}

fn grow(site: &Site) {
    site.pillar(&format!("control_plane: [h1, h2], workers: [h4, h5], {OLD}"));
    incidents::a_broken_joiner_costs_no_quorum(site, "h2");
    assert_eq!(site.voters(), ["h1"]);
    wait_for_a_write(site);
    assert!(!site.lab.exists(CLIENT, "/root/refused"), "a write failed");

    site.pillar(&format!("control_plane: [h1, h2, h3], workers: [h4, h5], {OLD}"));
    site.project.state("top.sls", "base: {'*': [kubernetes, images, next]}");
    site.project.state("next.sls", incidents::AFTER_THE_JOIN);
    let (_, applied) = site.plan_and_apply();
    site.project.state("top.sls", "base: {'*': [kubernetes, images]}");
    site.kubectl("get configmap after-h2 after-h3");
    assert!(!applied.changed("h1").contains(&"kube-apiserver".into()), "{applied}");
    assert_eq!(site.voters(), ["h1", "h2", "h3"]);
    assert_all_ready(site, &["h1", "h2", "h3", "h4", "h5"], "v1.33");
    let taints = site.kubectl(
        "get nodes -l node-role.kubernetes.io/control-plane -o jsonpath='{..taints[*].key}'",
    );
    assert_eq!(taints.matches("control-plane").count(), 3, "{taints}");
    site.assert_next_plan_is_empty();

    // What one server has signed or encrypted, the others can read.
    site.kubectl("--context local create secret generic password --from-literal it=swordfish");
    let token = site.try_kubectl("h2", "--context local create token default").stdout;
    let access =
        "--server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt";
    let who = site.lab.sh("h3", &format!("kubectl {access} --token {} auth whoami", token.trim()));
    assert!(who.contains("system:serviceaccount:default:default"), "{who}");
    assert_has_secret(site, "h3");
}

/// From a folder to an archive. Gives the pillar's entry for that.
fn upgrade(site: &Site) -> String {
    site.supply("1.34", &[]);
    let hashes: HashSet<_> = site.lab.hosts().map(|host| site.lab.sh(host, PACK)).collect();
    let [hash] = &Vec::from_iter(hashes)[..] else { panic!("the archives differ") };
    let new = format!("archive: {{source: /opt/server.tar, source_hash: {hash}}}");
    let hosts = "control_plane: [h1, h2, h3], workers: [h4, h5]";
    site.pillar(&format!("{hosts}, {new}"));

    let worker_first = site.command(&["apply", "highstate", "--target", "h4"]).run();
    worker_first.assert_exit(1);
    assert_all_ready(site, &["h1", "h2", "h3", "h4", "h5"], "v1.33");

    site.kubectl("cordon h2");
    let uids = || site.kubectl("get pods web-0 web-1 -o jsonpath='{..metadata.uid}'");
    let before = uids();
    let (_, applied) = site.plan_and_apply();
    assert_eq!(site.nodes()[1], "h2 Ready,SchedulingDisabled v1.34", "it was cordoned by hand");
    site.kubectl("uncordon h2");
    assert_all_ready(site, &["h1", "h2", "h3", "h4", "h5"], "v1.34");
    // The pods came back under their old names, and the drains ended all the same.
    assert!(uids().split(' ').all(|uid| !before.contains(uid)));
    site.lab.sh("h1", "test -s /var/backups/etcd/before-upgrade-from-v1.33.*.db");
    assert_in_order(
        &applied,
        &[
            ("h1", "control-plane-snapshot"),
            ("h1", "kube-apiserver"),
            ("h1", "control-plane-ready"),
            ("h2", "kube-apiserver"),
            ("h2", "control-plane-ready"),
            ("h3", "kube-apiserver"),
            ("h3", "control-plane-ready"),
            ("h1", "kubelet"),
            ("h3", "node-ready"),
            ("h4", "node-drained"),
            ("h4", "kubelet"),
            ("h4", "node-uncordoned"),
            ("h5", "node-drained"),
            ("h5", "node-ready"),
        ],
    );
    eventually("the next plan is empty", || {
        site.command(&["plan", "highstate"]).run().status.success()
    });

    let back = site.pillar(&format!("{hosts}, {OLD}")).highstate();
    back.assert_exit(1).assert_comment("h1", "control-plane-compatible", "has no downgrade");
    assert_all_ready(site, &["h1", "h2", "h3", "h4", "h5"], "v1.34");
    new
}

fn renew(site: &Site, settings: &str) {
    let served = |server: &str| {
        let shown = format!("openssl s_client -connect {server} </dev/null 2>/dev/null");
        site.lab.try_sh("h1", &format!("{shown} | openssl x509 -noout -checkend {}", 800 * 86400))
    };
    let servers = ["h1:6443", "h3:6443", "h2:10250", "h5:10250"];
    assert!(servers.iter().all(|server| served(server).says("will expire")));
    let longer = "certificates: {days_valid: 1500, days_remaining: 750}";
    let (plan, applied) = site.pillar(&format!("{settings}, {longer}")).plan_and_apply();
    // The workers' are issued for their new signer.
    assert!(plan.state("h3", "kubelet-certificate").to_string().contains("it expires on"));
    assert!(applied.changed("h5").contains(&"kubelet-certificate".into()));
    assert!(!applied.changed("h5").contains(&"node-drained".into()));
    assert!(servers.iter().all(|server| served(server).says("will not expire")));
}

fn shrink(site: &Site, new: &str) {
    site.pillar(&format!("control_plane: [h1, h2], workers: [h4], remove: [h5, h3], {new}"));
    site.plan_and_apply();
    assert_all_ready(site, &["h1", "h2", "h4"], "v1.34");
    assert_eq!(site.voters(), ["h1", "h2"]);
    let claims = site.etcdctl("h1", "get --prefix --keys-only /saltmarsh/cni/hosts/");
    let claims: Vec<_> = claims.split_whitespace().map(|key| &key[key.len() - 2..]).collect();
    assert_eq!(claims, ["h1", "h2", "h4"]);
    assert_eq!(site.lab.sh("h4", "ip route show root 10.244.0.0/16 | grep -c via"), "2");
    for host in ["h3", "h5"] {
        let left = "grep -rls 'PRIVATE KEY' /etc/kubernetes /etc/etcd; pgrep -l 'kube|httpd|etcd|coredns'; true";
        assert_eq!(site.lab.sh(host, &format!("set +e; {left}")), "");
    }
    eventually("the next plan is empty", || {
        site.command(&["plan", "highstate"]).run().status.success()
    });

    site.pillar(&format!("control_plane: [h1, h2, h3], workers: [h4], remove: [h5], {new}"));
    site.plan_and_apply();
    assert_all_ready(site, &["h1", "h2", "h3", "h4"], "v1.34");
    assert_eq!(site.voters(), ["h1", "h2", "h3"]);
}

/// Two of the three control plane hosts lose their disks.
fn restore(site: &Site) {
    let recipient = site.project.saltmarsh(&["secret", "keygen"]).run();
    site.project.write("age-recipients.txt", &recipient.assert_exit(0).stdout);
    for host in ["h2", "h3"] {
        wait_for_a_write(site);
        site.lab.reset_host(host);
        site.supply("1.34", &[host]);
        site.lab.sh(host, PACK);
    }
    site.try_kubectl("h1", "create configmap late --request-timeout 5s").assert_exit(1);
    let revision =
        || site.etcdctl("h1", "endpoint status -w fields | awk '/\"Revision\"/ {print $3}'");
    let before: u64 = revision().parse().unwrap();

    // The survivor has every write that was acknowledged.
    let to = r#"{"backup": {"to": "cluster.age", "without_quorum": true}}"#;
    site.command(&["apply", "kubernetes.backup", "--pillar", to]).run().assert_exit(0);
    let from = r#"{"restore": {"source": "cluster.age"}}"#;
    site.command(&["apply", "kubernetes.restore", "--pillar", from]).run().assert_exit(0);
    site.highstate().assert_exit(0);

    assert_eq!(site.voters(), ["h1", "h2", "h3"]);
    assert!(revision().parse::<u64>().unwrap() > before + 1000, "the revision was not bumped");
    assert_all_ready(site, &["h1", "h2", "h3", "h4"], "v1.34");
    assert_has_secret(site, "h2");
    // The controllers and the kubelet follow the restored cluster.
    site.kubectl("delete pods -l app=web");
    site.deploy_workload();
    eventually("the Service answers", || site.fetch("web-0", "web 80").starts_with("web-"));
    eventually("the next plan is empty", || {
        site.command(&["plan", "highstate"]).run().status.success()
    });
}

fn start_client(site: &Site) {
    for file in ["admin.crt", "admin.key"] {
        let text = site.lab.read("h1", &format!("/etc/kubernetes/pki/{file}"));
        site.lab.write(CLIENT, &format!("/root/{file}"), &text);
    }
    site.lab.write(CLIENT, "/root/client.py", include_str!("client.py"));
    site.lab.sh(CLIENT, "until iptables-save | grep -q 'default/web ->'; do sleep 0.2; done");
    site.in_background(CLIENT, "client", "python3 /root/client.py");
    wait_for_a_write(site);
}

fn wait_for_a_write(site: &Site) {
    let count = || site.lab.try_sh(CLIENT, "wc -l </root/acknowledged").stdout;
    let before = count();
    eventually("a write is acknowledged", || count() != before);
}

#[track_caller]
fn assert_no_call_failed(site: &Site) {
    site.lab.sh(CLIENT, "systemctl is-active client");
    let calls = site.lab.read(CLIENT, "/root/calls");
    let failed: Vec<_> = calls.lines().filter(|line| !line.starts_with("web-")).collect();
    assert!(calls.lines().count() > 100 && failed.is_empty(), "{failed:#?}");
    step(&format!("  {} calls so far, and none has failed", calls.lines().count()));
}

fn assert_no_write_was_lost(site: &Site) {
    wait_for_a_write(site);
    site.lab.sh(CLIENT, "systemctl stop client");
    let stored = site.kubectl("get configmaps -o name");
    let stored: HashSet<_> = stored.lines().map(|it| it.trim_start_matches("configmap/")).collect();
    let acknowledged = site.lab.read(CLIENT, "/root/acknowledged");
    let lost: Vec<_> = acknowledged.lines().filter(|name| !stored.contains(name)).collect();
    assert!(lost.is_empty(), "{lost:?}");
    step(&format!("  {} acknowledged writes, and none is lost", acknowledged.lines().count()));
}

#[track_caller]
fn assert_all_ready(site: &Site, nodes: &[&str], version: &str) {
    let wanted: Vec<_> = nodes.iter().map(|node| format!("{node} Ready {version}")).collect();
    assert_eq!(site.nodes(), wanted);
}

#[track_caller]
fn assert_has_secret(site: &Site, host: &str) {
    let read = "--context local get secret password -o jsonpath='{.data.it}' | base64 -d";
    site.try_kubectl(host, read).assert_says("swordfish");
}

#[track_caller]
fn assert_in_order(run: &Finished, steps: &[(&str, &str)]) {
    let start =
        |(host, id): &(&str, &str)| run.state(host, id)["start_time"].as_str().unwrap().to_owned();
    let starts: Vec<_> = steps.iter().map(start).collect();
    // Times of day may pass midnight, once.
    let steps_back = starts.windows(2).filter(|pair| pair[0] > pair[1]).count();
    assert_eq!(steps_back, usize::from(starts[0] > starts[starts.len() - 1]), "{starts:?}");
}
