{%- from 'kubernetes/map.jinja' import kubernetes, binaries, nodes, is_node, is_control_plane, listed with context %}
{%- if is_node %}
{%- from 'kubernetes/fleet.jinja' import servers, admin, address with context %}
{%- from 'kubernetes/programs.jinja' import kubelet_config, containerd_config, is_tainted, taint with context %}
{%- from 'kubernetes/versions.jinja' import wanted, installed with context %}
{%- from 'kubernetes/macros.jinja' import compatible, version_file, service, healthy with context %}

{%- set is_new = not installed.node %}
{#- A new node has no pods to disturb, so it neither waits for a turn nor holds up the others. #}
{%- set rollout = {'group': 'kubernetes-control-nodes'} if is_control_plane else dict(kubernetes.rollout, group='kubernetes-workers') %}
{%- set turn = '' if is_new else '- rollout: ' ~ rollout | json %}
{#- A worker's own credentials may not evict pods. #}
{%- set as_admin = '- kubeconfig: /etc/kubernetes/admin.conf' ~ ('' if is_control_plane else '\n    - delegate_to: ' ~ admin | json) %}

include:
  - kubernetes.prepared
  - kubernetes.control_plane
  - kubernetes.balancer
  - kubernetes.kernel
  - cni

{%- set network = {'masquerade': true, 'host_ports': true, 'address': address} %}
{%- set given = salt['pillar.get']('cni', {}) %}

extend:
  pod-network:
    cni.configured:
      - name: pod-network
      {%- for argument, value in network.items() if argument not in given %}
      - {{ {argument: value} | json }}
      {%- endfor %}

{{ compatible('node', 'kubelet', turn) }}
    - require:
      - sls: kubernetes.balancer
      - sls: kubernetes.kernel
      - cni: pod-network
      {%- if is_new %}
      {#- Every node must have the route to this one's pods before there are any. #}
      - cni: pod-network
        hosts: {{ listed(salt['mine.get'](nodes, 'test.ping', 'list', skip_unreachable=True)) }}
      - kubernetes: control-plane-ready
        hosts: {{ listed(servers) }}
        need: any
      {%- elif is_control_plane %}
      - kubernetes: control-plane-ready
        hosts: {{ listed(servers) }}
      {%- else %}
      - kubernetes: node-ready
        hosts: {{ listed(servers) }}
      {%- endif %}

{%- if not is_new and installed.node != wanted %}

node-drained:
  kubernetes.drained:
    - name: {{ grains.id | json }}
    {%- for argument, value in dict({'ignore_daemonsets': true}, **kubernetes.drain).items() %}
    - {{ {argument: value} | json }}
    {%- endfor %}
    - reason: upgrade
    - missing_ok: true
    {{ as_admin }}
    {{ turn }}
    - require:
      - kubernetes: node-compatible
    - prereq:
      - file: node-version
{%- endif %}

{{ version_file('node', 'kubelet', turn) }}

containerd-config:
  file.serialize:
    - name: /etc/containerd/config.toml
    - serializer: toml
    - dataset: {{ containerd_config | json }}
    - mode: '0644'
    - makedirs: true
    {{ turn }}
    - require:
      - file: node-version

# Containers outlive a restart.
containerd:
  service.running:
    - enable: true
    {{ turn }}
    - watch:
      - file: containerd-config

kubelet-config:
  file.serialize:
    - name: /etc/kubernetes/kubelet.yaml
    - dataset: {{ kubelet_config | json }}
    - mode: '0644'
    {{ turn }}
    - require:
      - file: node-version

{{ service('kubelet', 'node', turn, 'service: containerd',
  ['file: kubelet-config', 'x509: kubelet-certificate', 'file: kubelet-kubeconfig']) }}
{#- A node stays Ready for most of a minute after its kubelet has died. #}
{{ healthy('kubelet', 'http://127.0.0.1:' ~ kubelet_config.get('healthzPort', 10248) ~ '/healthz', turn) }}

{{ service('kube-proxy', 'node', turn, 'http: kubelet-healthy',
  ['x509: kube-proxy-certificate', 'file: kube-proxy-kubeconfig']) }}
{{ healthy('kube-proxy', 'http://127.0.0.1:10256/livez', turn) }}

node-ready:
  kubernetes.ready:
    - node: {{ grains.id | json }}
    - version_of: {{ binaries }}/kubelet
    - kubeconfig: /etc/kubernetes/kubelet.conf
    - timeout: {{ kubernetes.timeout | json }}
    {{ turn }}
    - require:
      - http: kube-proxy-healthy

{%- if not is_new %}

# Also after a run that stopped half-way. A node that was cordoned by hand stays so.
node-uncordoned:
  kubernetes.uncordoned:
    - name: {{ grains.id | json }}
    - reason: upgrade
    {{ as_admin }}
    {{ turn }}
    - require:
      - kubernetes: node-ready
{%- endif %}

{%- if is_control_plane %}

node-role:
  kubernetes.applied:
    - objects:
      - apiVersion: v1
        kind: Node
        metadata: {name: {{ grains.id | json }}, labels: {node-role.kubernetes.io/control-plane: ''}}
    {{ as_admin }}
    - require:
      - kubernetes: node-ready

node-taint:
  kubernetes.{{ 'tainted' if is_tainted else 'untainted' }}:
    - name: {{ grains.id | json }}
    - key: {{ taint.key }}
    - effect: {{ taint.effect }}
    {{ as_admin }}
    - require:
      - kubernetes: node-ready
{%- endif %}

{%- endif %}
