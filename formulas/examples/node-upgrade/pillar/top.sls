base:
  '*':
    - kubelet
