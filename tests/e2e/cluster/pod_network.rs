//! cni.configured and its formula.

use serde_json::Value;

use super::fixture::{Cluster, Version};
use crate::support::Lab;

const CONFLIST: &str = "/etc/cni/net.d/10-pods.conflist";

/// Does what a container runtime would for the network namespace `pod`, and gives its address.
pub fn attach_pod(lab: &Lab, host: &str) -> String {
    let mut list: Value = serde_json::from_str(&lab.read(host, CONFLIST)).unwrap();
    let mut plugin = list["plugins"][0].take();
    (plugin["cniVersion"], plugin["name"]) = (list["cniVersion"].take(), list["name"].take());
    let script = "ip netns add pod && CNI_COMMAND=ADD CNI_CONTAINERID=pod CNI_NETNS=/run/netns/pod \
        CNI_IFNAME=eth0 CNI_PATH=/usr/lib/cni /usr/lib/cni/bridge";
    let added = lab.exec(host, &["sh", "-c", script]).stdin(plugin.to_string()).run();
    let address = added.assert_exit(0).json()["ips"][0]["address"].take();
    address.as_str().unwrap().split('/').next().unwrap().to_owned()
}

fn routes(lab: &Lab, host: &str) -> String {
    lab.sh(host, "ip route show proto 153 | cut -d' ' -f1-3")
}

#[test]
fn cni_never_calls_an_unformed_cluster_and_times_out_on_a_silent_one() {
    let Some(cluster) = Cluster::new(3, Version::Installed, true) else { return };
    let Cluster { lab, project, .. } = &cluster;
    // Definition order alone would have cni go first. h3 is no member.
    project.state("top.sls", "base: {'*': [cni, etcd, own]}").state(
        "own.sls",
        "
        after-etcd:
          test.succeed_without_changes:
            - require:
              - etcd: etcd-member
                hosts: h[12]
        unrelated: test.succeed_without_changes
    ",
    );
    lab.sh("h2", "chmod -x /usr/bin/etcd");
    let unformed = cluster.pillar("members: [h1, h2]").highstate();
    for host in lab.hosts() {
        assert_eq!(unformed.state(host, "pod-network")["status"], "blocked");
        assert_eq!(unformed.state(host, "after-etcd")["status"], "blocked");
        assert_eq!(unformed.state(host, "unrelated")["result"], true);
    }
    assert_eq!(cluster.status("h1")["header"]["revision"], 1);

    lab.sh("h2", "chmod +x /usr/bin/etcd");
    cluster.highstate().assert_exit(0).assert_comment("h3", "pod-network", "are not installed");
    assert_eq!(routes(lab, "h3"), "10.244.0.0/24 via 10.77.0.1\n10.244.1.0/24 via 10.77.0.2");
    cluster.assert_converged();
    routes_come_back_and_subnets_stay(&cluster);

    cluster.listen_silently("h3", 2379);
    project.state(
        "silent.sls",
        "
        silent:
          cni.configured:
            - network: 10.244.0.0/16
            - endpoints: http://h3:2379
            - timeout: 7s
        later: test.succeed_without_changes
    ",
    );
    let silent = cluster.command(&["apply", "silent", "--target", "h1"]).run();
    silent.assert_exit(1).assert_failed("h1", &["silent"]).assert_comment(
        "h1",
        "silent",
        "http://h3:2379 did not answer",
    );
    assert_eq!(silent.state("h1", "silent")["status"], "timed_out");
    assert_eq!(silent.state("h1", "later")["result"], true);
}

fn routes_come_back_and_subnets_stay(cluster: &Cluster) {
    let lab = &cluster.lab;
    let (wanted, conflist) = (routes(lab, "h1"), lab.read("h3", CONFLIST));
    // What a boot does.
    lab.sh(
        "h1",
        "ip route flush proto 153; systemctl is-enabled cni-routes; systemctl start cni-routes",
    );
    assert_eq!(routes(lab, "h1"), wanted);

    lab.sh(
        "h1",
        "
        ip route del 10.244.1.0/24
        ip route add 10.244.9.0/24 via 10.77.0.2 proto 153
        ip route add 10.244.8.0/24 via 10.77.0.2
    ",
    );
    cluster.etcdctl("h1", "del --prefix /saltmarsh/cni/");
    cluster.command(&["apply", "cni", "--target", "h3"]).run().assert_exit(0);
    assert_eq!(lab.read("h3", CONFLIST), conflist);
    cluster.highstate().assert_exit(0);
    assert_eq!(routes(lab, "h1"), wanted);
    assert_ne!(lab.sh("h1", "ip route show 10.244.8.0/24"), "");
}
