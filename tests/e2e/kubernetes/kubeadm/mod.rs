//! A cluster that the real kubeadm has made. `make test-cluster` runs this.

use std::fs;
use std::time::Duration;

use super::formula::site::{Site, eventually, programs};
use crate::support::{Invocation, repository, run_downloading};

const PROGRAMS: &str = "/opt/k8s-1.34";
/// All that either formula would touch.
const FINGERPRINT: &str =
    "find /etc /usr/local /opt /var/lib/dpkg/status -type f,l -printf '%p %s %m %u %T@\\n' | sort
    stat -c '%n %U %a' /var/lib/etcd /var/lib/etcd/*; ls /var/lib";

fn own_file(name: &str) -> Vec<u8> {
    fs::read(repository(&format!("tests/e2e/kubernetes/kubeadm/{name}"))).unwrap()
}

#[test]
#[ignore = "runs kubeadm for some minutes; run `make test-cluster`"]
fn the_states_work_on_kubeadms_cluster_and_the_formulas_refuse_it() {
    let Some(site) = Site::new(1, "1.34") else { return };
    site.pillar(&format!("control_plane: [h1], workers: [h1], binaries: {PROGRAMS}"));
    found_cluster(&site);
    the_states_work(&site);

    the_formulas_refuse(&site);
    site.kubectl("get node h1");
    site.lab.sh("h1", "mv /etc/kubernetes/manifests/* /root");
    eventually("the static pods have stopped", || {
        site.lab.try_sh("h1", "ss -Hltn | grep -E ':(2379|2380|6443) '").stdout.is_empty()
    });
    the_formulas_refuse(&site);
}

fn found_cluster(site: &Site) {
    let archive = run_downloading(Invocation::new(repository("tests/lab/etcd-3.5"))).stdout;
    let send = |file: &str, script: &str| {
        let command = site.lab.exec("h1", &["sh", "-ec", script, PROGRAMS]);
        command.stdin(fs::read(file).unwrap()).run().assert_exit(0);
    };
    send(archive.trim(), "tar -xC $0 --strip-components 1 bin/etcd");
    send(&format!("{}/kubeadm", programs("1.34")), "install /dev/stdin $0/kubeadm");
    let init = site.lab.exec("h1", &["sh", "-ec", "cat >/root/init; bash /root/init $0", PROGRAMS]);
    init.stdin(own_file("init")).watchdog(Duration::from_secs(900)).run().assert_exit(0);
}

fn the_states_work(site: &Site) {
    for name in ["states.sls", "later.sls"] {
        site.project.write_bytes(&format!("states/{name}"), &own_file(name));
    }
    let first = site.command(&["apply", "states"]).run();
    let changed = ["open-to-pods", "taint", "web", "/site/colour", "/root/etcd.db"];
    first.assert_exit(0).assert_changed("h1", &changed);
    site.command(&["plan", "states"]).run().assert_exit(0);
    site.lab.sh("h1", "grep -qa /registry/deployments/default/web /root/etcd.db");
    let pod = site.get("pods")["items"][0].take();
    assert_eq!(pod["status"]["phase"], "Running");

    let later = site.command(&["apply", "later"]).run();
    later
        .assert_exit(0)
        .assert_changed("h1", &["cordon", "drain", "uncordon", "web", "/site/colour"]);
    // The control plane's static pods stay.
    let evicted = format!("default/{}", pod["metadata"]["name"].as_str().unwrap());
    assert_eq!(later.state("h1", "drain")["changes"]["evicted"], serde_json::json!([evicted]));
    assert_eq!(site.nodes(), ["h1 Ready v1.34"]);
    assert_eq!(site.kubectl("get deployments -o name"), "");
}

fn the_formulas_refuse(site: &Site) {
    let before = site.lab.sh("h1", FINGERPRINT);
    for (formula, state, cause) in [
        ("etcd", "etcd-foreign", "/var/lib/etcd/member"),
        ("kubernetes", "kubernetes-prepared", "kubeadm"),
    ] {
        let [plan, apply] = ["plan", "apply"].map(|verb| site.command(&[verb, formula]).run());
        plan.assert_exit(1).assert_comment("h1", state, cause);
        apply.assert_exit(1).assert_comment("h1", state, cause).assert_changed("h1", &[]);
        assert_eq!(site.lab.sh("h1", FINGERPRINT), before, "{formula}");
    }
}
