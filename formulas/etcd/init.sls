include:
  - etcd.running
