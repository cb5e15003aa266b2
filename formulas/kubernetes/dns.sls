{%- from 'kubernetes/map.jinja' import kubernetes, dns_address, is_control_plane with context %}
{%- if is_control_plane and kubernetes.dns %}
{%- from 'kubernetes/fleet.jinja' import admin with context %}
{%- if grains.id == admin %}

include:
  - kubernetes.node

cluster-dns:
  kubernetes.applied:
    - source: salt://kubernetes/files/dns.yaml.jinja
    - template: jinja
    - defaults: {{ {'dns': kubernetes.dns, 'domain': kubernetes.domain, 'address': dns_address} | json }}
    - kubeconfig: /etc/kubernetes/admin.conf
    - require:
      - kubernetes: node-ready

cluster-dns-ready:
  kubernetes.ready:
    - workload: deployment/coredns
    - namespace: kube-system
    - kubeconfig: /etc/kubernetes/admin.conf
    - timeout: {{ kubernetes.timeout | json }}
    - require:
      - kubernetes: cluster-dns

{%- endif %}
{%- endif %}
