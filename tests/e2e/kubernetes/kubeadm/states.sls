{% set etcd %}
    - endpoints: https://127.0.0.1:2379
    - ca: /etc/kubernetes/pki/etcd/ca.crt
    - cert: /etc/kubernetes/pki/apiserver-etcd-client.crt
    - key: /etc/kubernetes/pki/apiserver-etcd-client.key
{% endset %}
api:
  kubernetes.ready: [timeout: 3m]
node:
  kubernetes.ready: [node: h1, version_of: /usr/local/bin/kubelet, timeout: 3m]
open-to-pods:
  kubernetes.untainted: [name: h1, key: node-role.kubernetes.io/control-plane]
taint:
  kubernetes.tainted: [name: h1, key: small, effect: PreferNoSchedule]
web:
  kubernetes.applied:
    - objects:
      - {apiVersion: v1, kind: Node, metadata: {name: h1, labels: {rack: a}}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {nodeSelector: {rack: a}, containers: [{name: main, image: 'lab.invalid/busybox:1'}]}
web-ready:
  kubernetes.ready: [workload: deployment/web, timeout: 3m]

healthy:
  etcd.healthy:
    {{- etcd }}
/site/colour:
  etcd.key_present:
    - value: blue
    {{- etcd }}
/root/etcd.db:
  etcd.snapshot:
    {{- etcd }}

served-certificate:
  x509.valid: [name: 'h1:6443', ca: /etc/kubernetes/pki/ca.crt, days_remaining: 30]
certificate-file:
  x509.valid: [name: /etc/kubernetes/pki/etcd/server.crt, ca: /etc/kubernetes/pki/etcd/ca.crt, days_remaining: 30]
