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

#[test]
fn pods_reach_the_outside_and_routes_follow_hosts_that_join_and_leave() {
    let Some(cluster) = Cluster::new(3, Version::Installed, false) else { return };
    let Cluster { lab, project, .. } = &cluster;
    lab.stock(&["containernetworking-plugins", "iputils-ping", "iptables"]);
    for host in ["h1", "h2"] {
        lab.sh(host, "apt-get install -y containernetworking-plugins iputils-ping iptables");
    }
    project.state("top.sls", "base: {'*': [etcd, pods]}");
    cluster.pillar("members: [h1]");
    let converge = |hosts: &str, arguments: &str, first: &str| {
        project.state("pods.sls", &format!("
            {first}
            {{% if grains.id in '{hosts}' %}}
            pods:
              cni.configured: [network: 10.244.0.0/16, {arguments} require: [{{etcd: etcd-member, hosts: h1}}]]
            {{% endif %}}
        "));
        cluster.save_plan("*");
        cluster.apply_plan().assert_exit(0);
        cluster.command(&["plan", "highstate"]).run().assert_exit(0);
    };
    converge("h1 h2", "masquerade: true, host_ports: true,", "");
    let pods = ["h1", "h2"].map(|host| attach_pod(lab, host));
    assert!(lab.sh("h1", "bridge -d link").contains("hairpin on"));
    let list: Value = serde_json::from_str(&lab.read("h1", CONFLIST)).unwrap();
    assert_eq!(
        (&list["cniVersion"], &list["plugins"][1]["type"]),
        (&"0.4.0".into(), &"portmap".into())
    );

    // The controller has no route to the pods, so it can answer only a masqueraded one.
    let reaches_outside = || {
        lab.sh("h1", "ip netns exec pod ping -c1 -W2 10.77.0.254 >/dev/null && echo y || :") == "y"
    };
    for host in ["h1", "h2"] {
        // What a boot does.
        lab.sh(host, "for t in nat filter; do iptables -t $t -F; iptables -t $t -X; done
            iptables -P FORWARD DROP; systemctl is-enabled cni-masquerade && systemctl start cni-masquerade");
    }
    assert!(reaches_outside());
    let server = "import socket; s = socket.create_server(('', 80)); print('up', flush=True); print(s.accept()[1][0])";
    let server = lab.exec("h2", &["ip", "netns", "exec", "pod", "python3", "-c", server]).spawn();
    server.wait_for_output("up");
    lab.sh("h1", &format!("ip netns exec pod bash -c ': </dev/tcp/{}/80'", pods[1]));
    assert_eq!(server.wait().stdout, format!("up\n{}\n", pods[0]));

    // h1 is as the first release left it, beside Open/R. Meanwhile h3 joins.
    lab.sh(
        "h1",
        "sed -i 's/proto 153/proto 99/' /etc/cni/routes
        echo 'route replace 10.244.7.0/24 via 10.77.0.2 proto 99' >>/etc/cni/routes
        ip -batch /etc/cni/routes; ip route add 10.244.8.0/24 via 10.77.0.2 proto 99
        iptables -P FORWARD ACCEPT",
    );
    cluster.in_background("h1", "watcher", "exec ip monitor route >/root/seen");
    converge("h1 h2 h3", "", "");
    assert_eq!(routes(lab, "h1"), "10.244.1.0/24 via 10.77.0.2\n10.244.2.0/24 via 10.77.0.3");
    assert_eq!(routes(lab, "h2"), "10.244.0.0/24 via 10.77.0.1\n10.244.2.0/24 via 10.77.0.3");
    assert_eq!(lab.sh("h1", "ip route show proto 99 | cut -d' ' -f1"), "10.244.8.0/24");
    assert_eq!(lab.sh("h1", "grep ^Deleted.10 /root/seen | cut -d' ' -f2"), "10.244.7.0/24");
    assert!(!reaches_outside());
    assert!(
        !lab.sh("h1", "iptables-save; ls /etc/cni /etc/systemd/system/*")
            .to_lowercase()
            .contains("masquerade")
    );
    assert!(!lab.sh("h1", "iptables-save").contains("SALTMARSH"));

    let leave = "{% if grains.id == 'h1' %}h3: {cni.absent: [require_in: [{cni: pods, hosts: 'h[12]'}]]}{% endif %}";
    converge("h1 h2", "", leave);
    assert_eq!(routes(lab, "h1"), "10.244.1.0/24 via 10.77.0.2");
    assert_eq!(routes(lab, "h2"), "10.244.0.0/24 via 10.77.0.1");
    assert_eq!(
        cluster.etcdctl("h1", "get --prefix /saltmarsh/cni | grep -c -e h3 -e 244.2 || :"),
        "0"
    );
    project.state("both.sls", "{h1: cni.absent, pods: {cni.configured: [network: 10.244.0.0/16]}}");
    cluster
        .command(&["apply", "both", "--target", "h1"])
        .run()
        .assert_exit(1)
        .assert_says("still in use");
}
