{%- from 'kubernetes/map.jinja' import kubernetes, is_control_plane, pki with context %}
{%- if is_control_plane %}
{%- from 'kubernetes/fleet.jinja' import admin with context %}
{%- from 'kubernetes/versions.jinja' import wanted, installed with context %}
{%- from 'kubernetes/macros.jinja' import compatible, version_file, service, healthy with context %}

{%- set old = installed['control-plane'] %}
{#- A new host has nothing to take down, so it neither waits for a turn nor holds up the others. #}
{%- set turn = '- rollout: {group: kubernetes-control-plane}' if old else '' %}
{%- set access = '- kubeconfig: /etc/kubernetes/admin.conf\n    - context: local' %}

include:
  - kubernetes.prepared
  - etcd
  - kubernetes.certificates
  - kubernetes.balancer

kubernetes-shared-keys:
  kubernetes.keys_shared:
    - name: {{ pki }}
    - hosts: {{ kubernetes.control_plane | json }}
    - rollout: {group: kubernetes-keys, batch: 1, max_fail: {{ kubernetes.control_plane | length }}}
    - require:
      - file: kubernetes-pki
      - etcd: etcd-member

{{ compatible('control-plane', 'kube-apiserver', turn) }}
    - require:
      - kubernetes: kubernetes-shared-keys
      - sls: kubernetes.certificates

{%- if old and old != wanted %}

control-plane-snapshot:
  etcd.snapshot:
    - name: {{ ('/var/backups/etcd/before-upgrade-from-' ~ old.split() | last ~ '.db') | json }}
    - makedirs: true
    - timeout: {{ kubernetes.timeout | json }}
    {{ turn }}
    - require:
      - kubernetes: control-plane-compatible
    - prereq:
      - file: control-plane-version
{%- endif %}

{{ version_file('control-plane', 'kube-apiserver', turn) }}

{{ service('kube-apiserver', 'control-plane', turn, 'etcd: etcd-member',
  ['x509: kube-apiserver-certificate', 'x509: kubelet-client-certificate', 'x509: front-proxy-client-certificate']) }}

kube-apiserver-ready:
  kubernetes.ready:
    {{ access }}
    - timeout: {{ kubernetes.timeout | json }}
    {{ turn }}
    - require:
      - service: kube-apiserver

{%- for program, port in [('kube-controller-manager', 10257), ('kube-scheduler', 10259)] %}
{{ service(program, 'control-plane', turn, 'kubernetes: kube-apiserver-ready',
  ['x509: ' ~ program ~ '-certificate', 'file: ' ~ program ~ '-kubeconfig']) }}
{{ healthy(program, 'https://127.0.0.1:' ~ port ~ '/healthz', turn) }}
{%- endfor %}

{%- for program in ['kube-controller-manager', 'kube-scheduler'] %}

{{ program }}-elected:
  kubernetes.elected:
    - name: {{ program }}
    {{ access }}
    - timeout: {{ kubernetes.timeout | json }}
    {{ turn }}
    - require:
      - http: {{ program }}-healthy
    - onchanges:
      - service: {{ program }}
{%- endfor %}

# Through the balancer, as the nodes see it.
control-plane-ready:
  kubernetes.ready:
    - kubeconfig: /etc/kubernetes/admin.conf
    - timeout: {{ kubernetes.timeout | json }}
    {{ turn }}
    - require:
      - service: kube-api-balancer
      - kubernetes: kube-controller-manager-elected
      - kubernetes: kube-scheduler-elected

{%- if grains.id == admin %}

# For `kubectl logs` and `kubectl exec`.
kubelet-access:
  kubernetes.applied:
    - kubeconfig: /etc/kubernetes/admin.conf
    - objects:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: 'saltmarsh:kubelet-api'}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:kubelet-api-admin'}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}]
    - require:
      - kubernetes: control-plane-ready
{%- endif %}

{%- endif %}
