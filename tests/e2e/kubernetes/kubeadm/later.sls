cordon:
  kubernetes.cordoned: [name: h1, reason: repair]
drain:
  kubernetes.drained: [name: h1, timeout: 3m]
uncordon:
  kubernetes.uncordoned: [name: h1, reason: repair]
web-ready:
  kubernetes.ready: [workload: deployment/web, timeout: 3m]
web:
  kubernetes.absent: [kind: Deployment]
/site/colour:
  etcd.key_absent:
    - endpoints: https://127.0.0.1:2379
    - ca: /etc/kubernetes/pki/etcd/ca.crt
    - cert: /etc/kubernetes/pki/apiserver-etcd-client.crt
    - key: /etc/kubernetes/pki/apiserver-etcd-client.key
