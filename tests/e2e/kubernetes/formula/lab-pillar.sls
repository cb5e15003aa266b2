# What only the lab needs. Its hosts have no cgroup controllers, their root is an overlay already,
# they may not set the machine's kernel parameters, and they reach no registry.
kubernetes:
  dns: {image: 'lab.invalid/coredns:1'}
  flags:
    kube-proxy: {conntrack-max-per-core: 0}
  config:
    kubelet: {cgroupDriver: cgroupfs, cgroupsPerQOS: false, enforceNodeAllocatable: [none], failSwapOn: false, evictionHard: {}, imageGCHighThresholdPercent: 100}
    containerd:
      plugins:
        io.containerd.grpc.v1.cri:
          sandbox_image: lab.invalid/busybox:1
          disable_cgroup: true
          disable_apparmor: true
          restrict_oom_score_adj: true
          containerd:
            snapshotter: native
            runtimes: {runc: {options: {BinaryName: /usr/local/bin/runc-lab}}}
