use std::collections::BTreeSet;

use super::site::{Site, eventually};

#[test]
fn one_saved_plan_takes_bare_hosts_to_a_cluster_whose_pods_talk() {
    let Some(site) = Site::new(2, "1.34") else { return };
    let settings = "control_plane: [h1], workers: [h1, h2], binaries: /opt/k8s-1.34, \
        api_names: [k8s.example.org, 192.0.2.1]";
    let (plan, applied) = site.pillar(settings).plan_and_apply();
    assert_eq!(site.nodes(), ["h1 Ready v1.34", "h2 Ready v1.34"]);
    site.assert_next_plan_is_empty();

    site.deploy_workload();
    pods_talk(&site);
    the_defaults_are_those_of_production(&site);

    let encryption = site.lab.read("h1", "/etc/kubernetes/pki/encryption.yaml");
    let key = encryption.lines().find_map(|line| line.trim().strip_prefix("secret: ")).unwrap();
    for text in [&plan.stdout, &applied.stdout, &site.project.read("plan")] {
        assert!(!text.contains(key) && !text.contains("PRIVATE KEY"));
    }
    let keys = site.lab.sh("h2", "cd /etc/kubernetes; grep -rl 'PRIVATE KEY' . | sort");
    assert_eq!(keys, "./pki/kube-proxy.key\n./pki/kubelet.key");

    slips_are_refused_before_anything_stops(&site, settings);
}

fn pods_talk(site: &Site) {
    let pods = site.get("pods -l app=web");
    let [first, second] = &pods["items"].as_array().unwrap()[..] else { panic!("{pods}") };
    assert_ne!(first["spec"]["nodeName"], second["spec"]["nodeName"]);
    let address = |pod: &serde_json::Value| pod["status"]["podIP"].as_str().unwrap().to_owned();
    assert_eq!(site.fetch("web-0", &format!("{} 80", address(second))), "web-1");
    // Traffic between pods keeps its source.
    assert!(site.kubectl("logs web-1").contains(&format!("{}]", address(first))));

    // By its name, and also when the Service sends a pod back to itself.
    eventually("the Service has a name", || site.fetch("web-0", "web 80").starts_with("web-"));
    let mut answers = BTreeSet::new();
    eventually("both pods have answered", || {
        let answer = site.fetch("web-0", "10.96.0.80 80");
        assert!(answer.starts_with("web-"), "the Service failed a request");
        answers.insert(answer);
        answers.len() == 2
    });

    // The controller has no route to the pods, so only a masqueraded packet is answered.
    let server = "import socket; s = socket.create_server(('', 8080)); print('up', flush=True)\n\
        while True: c, peer = s.accept(); c.recv(99); c.sendall(peer[0].encode()); c.close()";
    let outside = crate::support::Invocation::new("python3").args(["-c", server]);
    let outside = site.lab.on_controller(outside).spawn();
    outside.wait_for_output("up");
    let node = first["status"]["hostIP"].as_str().unwrap();
    assert_eq!(site.fetch("web-0", "10.77.0.254 8080"), node);
}

fn the_defaults_are_those_of_production(site: &Site) {
    site.kubectl("create secret generic password --from-literal it=swordfish");
    let stored = site.etcdctl("h1", "get /registry/secrets/default/password | tr -cd '[:print:]'");
    assert!(stored.contains("k8s:enc:secretbox:v1") && !stored.contains("swordfish"), "{stored}");

    let as_kubelet = "/opt/k8s-1.34/kubectl --kubeconfig /etc/kubernetes/kubelet.conf";
    site.lab.sh("h2", &format!("{as_kubelet} get node h2"));
    for forbidden in ["get secret password", "label node h1 a=b"] {
        site.lab.try_sh("h2", &format!("{as_kubelet} {forbidden}")).assert_says("Forbidden");
    }
    for name in ["k8s.example.org", "192.0.2.1"] {
        site.kubectl(&format!("--tls-server-name {name} get nodes"));
    }
    let account = "--as system:serviceaccount:default:default";
    site.try_kubectl("h1", &format!("get secrets {account}")).assert_says("Forbidden");

    let anonymous = "import ssl, urllib.request as web\n\
        web.urlopen('https://10.77.0.2:10250/pods', context=ssl.create_default_context(cafile='/etc/kubernetes/pki/ca.crt'))";
    site.lab.exec("h1", &["python3", "-c", anonymous]).run().assert_says("401: Unauthorized");
}

fn slips_are_refused_before_anything_stops(site: &Site, settings: &str) {
    let processes =
        || site.lab.sh("h1", "systemctl show --value -p MainPID kube-apiserver kubelet");
    let before = processes();
    for (slip, cause) in [
        ("flags: {kube-apiserver: {audit-log-paht: /tmp/a}}", "unknown flag: --audit-log-paht"),
        ("config: {kubelet: {maxPod: 20}}", "maxPod"),
        ("config: {kubelet: {maxPods: -3}}", "must not be a negative number"),
        ("service_network: 10.97.0.0/16", "cannot change"),
    ] {
        let run = site.pillar(&format!("{settings}, {slip}")).highstate();
        assert!(!run.assert_says(cause).status.success());
    }

    site.pillar(&settings.replace("[h1, h2]", "[h1]"));
    site.highstate().assert_exit(1).assert_comment(
        "h2",
        "kubernetes-forgotten",
        "kubernetes:remove",
    );

    // A new key would leave every Secret unreadable.
    site.lab.sh("h1", "mv /etc/kubernetes/pki/encryption.yaml /root");
    // And h2 is made to look like a node of another cluster.
    site.lab.write(
        "h2",
        "/etc/kubernetes/pki/ca.crt",
        &site.lab.read("h1", "/etc/etcd/pki/ca.crt"),
    );
    site.lab.sh("h2", "cd /etc/kubernetes/pki; cp ca.crt authority.crt");
    let run = site.pillar(settings).highstate();
    run.assert_comment("h2", "kubernetes-authority", "the root of another cluster");
    run.assert_exit(1).assert_comment("h1", "kubernetes-shared-keys", "put it back from a backup");
    assert_eq!(processes(), before);
    assert_eq!(site.nodes(), ["h1 Ready v1.34", "h2 Ready v1.34"]);
}
