the next minor version:
  arguments: &server {name: /k/kube-apiserver, control_plane: [a, b], installed: /k/version}
  observed:
    wanted: v1.34.3
    installed: Kubernetes v1.33.4
    servers: [[a, v1.34.3], [b, v1.33.4]]
    kubelets: [[c, v1.31.0-eks-1]]
  expected: {}

a minor version is skipped:
  arguments: *server
  observed: {wanted: v1.35.0, installed: v1.34.3, servers: [[a, v1.34.3], [b, v1.33.4]]}
  expected:
    fails: "v1.35.0 cannot run: the API server on b is v1.33.4; upgrade one minor version at a time"

it is skipped while the cluster is stopped:
  arguments: *server
  observed: {wanted: v1.35.0, installed: v1.33.4, servers: []}
  expected:
    fails: "v1.35.0 cannot run: this host has v1.33.4; upgrade one minor version at a time"

a downgrade:
  arguments: *server
  observed: {wanted: v1.33.4, installed: v1.34.3, servers: [[a, v1.34.3]]}
  expected:
    fails: "v1.33.4 cannot run: the API server on a is v1.34.3, and Kubernetes has no downgrade"

back from a version that never came up:
  arguments: *server
  observed: {wanted: v1.33.4, installed: v1.34.3, servers: [[b, v1.33.4]]}
  expected: {}

a kubelet would be left too far behind:
  arguments: *server
  observed: {wanted: v1.34.3, installed: v1.33.4, servers: [[a, v1.33.4]], kubelets: [[c, v1.30.9]]}
  expected:
    fails: "v1.34.3 cannot run: the kubelet on c is v1.30.9, which would be too old; upgrade it first"

no upgrade while another server is down:
  arguments: *server
  observed: {wanted: v1.34.3, installed: v1.33.4, servers: [[a, v1.33.4]], silent: [b is down]}
  expected: {waits: b is down}

a new host does not begin an upgrade:
  arguments: *server
  observed: {wanted: v1.34.3, installed: null, servers: [[a, v1.33.4]]}
  expected:
    waits: a new host joins with the cluster's version, and the API server on a is v1.33.4, not v1.34.3

a kubelet waits for the last server:
  arguments: &kubelet {name: /k/kubelet, control_plane: [a, b], installed: /k/version}
  observed: {wanted: v1.34.3, installed: v1.33.4, servers: [[a, v1.34.3], [b, v1.33.4]]}
  expected:
    waits: the kubelet, v1.34.3, would be newer than the API server on b, which is v1.33.4

a new node joins while one server is down:
  arguments: *kubelet
  observed: {wanted: v1.34.3, installed: null, servers: [[a, v1.34.3]], silent: [b is down]}
  expected: {}

a kubelet that is too old:
  arguments: *kubelet
  observed: {wanted: v1.30.1, installed: null, servers: [[a, v1.34.3]]}
  expected:
    fails: "v1.30.1 cannot run: it is too old for the API server on a, which is v1.34.3"

the program was replaced during the run:
  arguments: {name: /k/kubelet, control_plane: [a], installed: /k/version, version: Kubernetes v1.33.4}
  observed: {wanted: v1.34.3, installed: v1.33.4, servers: [[a, v1.34.3]]}
  expected:
    fails: /k/kubelet was v1.33.4 when this run began, and is now v1.34.3; plan and apply again
