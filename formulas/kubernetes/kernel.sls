{%- from 'kubernetes/map.jinja' import is_node with context %}
{%- if is_node %}

include:
  - kubernetes.prepared

kubernetes-modules-at-boot:
  file.managed:
    - name: /etc/modules-load.d/kubernetes.conf
    - contents: br_netfilter
    - mode: '0644'
    - makedirs: true

# Without it, a Service's answer from a pod on the same host does not get back. It may be built in.
kubernetes-bridge-filter:
  cmd.run:
    - name: modprobe br_netfilter
    - creates: /proc/sys/net/bridge/bridge-nf-call-iptables

{%- for setting in ['net.ipv4.ip_forward', 'net.bridge.bridge-nf-call-iptables'] %}

kubernetes-{{ setting }}:
  sysctl.present:
    - name: {{ setting }}
    - value: 1
    - config: /etc/sysctl.d/90-kubernetes.conf
    - require:
      - cmd: kubernetes-bridge-filter
{%- endfor %}

{%- endif %}
