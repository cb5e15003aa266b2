//! The steps of the long test that replay an incident, but for the drain, which is the upgrade's.

use super::site::{Site, eventually};

/// A network plugin calls an etcd that accepts connections and never answers.
pub fn a_silent_etcd_hangs_nothing(site: &Site, joiner: &str) {
    let server = "import signal, socket; s = socket.create_server(('', 12379)); signal.pause()";
    site.in_background(joiner, "silent", &format!("python3 -c \"{server}\""));
    let pillar = r#"{"cni": {"endpoints": ["http://127.0.0.1:12379"], "wait": "5s"}}"#;
    let run = site.command(&["apply", "highstate", "--target", joiner, "--pillar", pillar]).run();
    run.assert_exit(1).assert_comment(joiner, "pod-network", "timed out");
    site.lab.try_sh(joiner, "systemctl is-active kubelet").assert_says("inactive");
    site.lab.sh(joiner, "systemctl stop silent");
}

/// A host is to join a cluster of one, and its etcd cannot run.
pub fn a_broken_joiner_costs_no_quorum(site: &Site, joiner: &str) {
    let broken = "#!/bin/sh\ncase $1 in --*) exec /usr/bin/etcd \"$@\" ;; *) exit 1 ;; esac\n";
    site.lab.write(joiner, "/usr/local/bin/etcd", broken);
    site.lab.sh(joiner, "chmod +x /usr/local/bin/etcd");
    let run = site.highstate();
    assert_eq!(run.assert_exit(1).failed(joiner).first().unwrap(), "etcd-member", "{run}");
    assert!(!site.voters().contains(&joiner.to_owned()));
    site.lab.try_sh(joiner, "systemctl is-active kube-apiserver").assert_says("inactive");
    site.lab.sh(joiner, "rm /usr/local/bin/etcd");
}

/// A step that follows a join uses the joiner's API server at once, and tries only once.
pub const AFTER_THE_JOIN: &str = "
    {% if grains.id in pillar.kubernetes.control_plane %}
    next-step:
      cmd.run:
        - name: kubectl --kubeconfig /etc/kubernetes/admin.conf --context local create configmap after-{{ grains.id }}
        - onchanges: [service: kube-apiserver]
        - require: [kubernetes: kube-apiserver-ready]
    {% endif %}
";

/// A webhook's certificate has a common name and no SAN, so no pod can be made.
pub fn a_webhook_without_a_san_is_named(site: &Site) {
    site.lab.sh(
        "h1",
        "
        cd /root
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=h1 -keyout hook.key -out hook.crt
        systemd-run --collect --unit hook openssl s_server -www -accept 8443 -key /root/hook.key -cert /root/hook.crt
        ",
    );
    let authority = site.lab.sh("h1", "base64 -w0 /root/hook.crt");
    let states = format!(
        "
        webhook:
          kubernetes.applied:
            - objects:
              - {{apiVersion: v1, kind: Namespace, metadata: {{name: ml}}}}
              - apiVersion: admissionregistration.k8s.io/v1
                kind: MutatingWebhookConfiguration
                metadata: {{name: hook}}
                webhooks:
                  - name: hook.example.org
                    clientConfig: {{url: 'https://h1:8443/', caBundle: {authority}}}
                    rules: [{{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}}]
                    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: ml}}}}
                    admissionReviewVersions: [v1]
                    sideEffects: None
        "
    );
    site.project.state("hook.sls", &states);
    site.command(&["apply", "hook", "--target", "h1"]).run().assert_exit(0);
    eventually("the webhook is called", || {
        site.try_kubectl("h1", "-n ml run it --image it --dry-run=server").says("hook.example.org")
    });

    site.kubectl("-n ml create deployment notebook --image lab.invalid/busybox:1");
    let wait = "kubernetes.ready: [workload: deployment/notebook, namespace: ml, timeout: 20s]";
    site.project.state("notebook.sls", &format!("notebook: {{{wait}}}"));
    let run = site.command(&["apply", "notebook", "--target", "h1"]).run();
    run.assert_exit(1).assert_comment("h1", "notebook", "relies on legacy Common Name field");

    site.kubectl("delete mutatingwebhookconfiguration hook");
    site.kubectl("delete namespace ml --wait=false");
}
