{% set version = 'v1.34.3' %}
{% set url = 'https://dl.k8s.io/release/' ~ version ~ '/bin/linux/amd64/kubelet' %}

kubelet:
  version: {{ version }}
  source: {{ url }}
  source_hash: {{ url }}.sha256
  path: /usr/local/bin/kubelet
  restart: systemctl restart kubelet
