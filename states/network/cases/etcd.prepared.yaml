nothing is in the way:
  arguments: {name: it}
  observed: {version: 3.5.0, runs_empty_cluster: false}
  expected: {}

the package's cluster is stopped for good:
  arguments: {name: it}
  observed: {version: 3.5.0, runs_empty_cluster: true}
  expected:
    changes: {stopped: the empty cluster that the etcd package started}
    actions: [service.dead name=etcd.service enable=False]
    destructive: true
