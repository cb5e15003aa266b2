{#- One control plane host does all of this, so that it also works for a host that is dead. #}
{%- from 'kubernetes/map.jinja' import kubernetes, nodes, is_control_plane, pki, listed with context %}
{%- if is_control_plane and kubernetes.remove %}
{%- from 'kubernetes/fleet.jinja' import admin with context %}
{%- if grains.id == admin %}

{%- set reachable = salt['mine.get'](kubernetes.remove, 'test.ping', 'list', skip_unreachable=True) %}
{%- set root = pki ~ '/ca.crt' %}
{%- set root_hash = salt['file.file_exists'](root) and salt['file.get_hash'](root) %}
{#- The entry may outlive the removal, and the host may have joined another cluster since. #}
{%- set is_ours = "echo '" ~ root_hash ~ '  ' ~ root ~ "' | sha256sum --check --status" %}

include:
  - kubernetes.control_plane

{%- for id in kubernetes.remove %}
{%- set is_at_hand = id in reachable and root_hash %}

remove-{{ id }}-pods:
  kubernetes.drained:
    - name: {{ id | json }}
    {%- for argument, value in dict({'ignore_daemonsets': true, 'skip_wait_for_delete_timeout': 60}, **kubernetes.drain).items() %}
    - {{ {argument: value} | json }}
    {%- endfor %}
    - missing_ok: true
    - kubeconfig: /etc/kubernetes/admin.conf
    - require:
      - kubernetes: control-plane-ready
      {%- if not loop.first %}
      - cni: remove-{{ loop.previtem }}-subnet
      {%- endif %}

{%- if is_at_hand %}

remove-{{ id }}-programs:
  cmd.script:
    - name: salt://kubernetes/files/stop
    - delegate_to: {{ id | json }}
    - onlyif: {{ is_ours | json }}
    - require:
      - kubernetes: remove-{{ id }}-pods
    - require_in:
      - kubernetes: remove-{{ id }}-node

# Its controller manager may have been the leader.
remove-{{ id }}-elected:
  kubernetes.elected:
    - name: kube-controller-manager
    - kubeconfig: /etc/kubernetes/admin.conf
    - timeout: {{ kubernetes.timeout | json }}
    - onchanges:
      - cmd: remove-{{ id }}-programs
{%- endif %}

remove-{{ id }}-node:
  kubernetes.absent:
    - kind: Node
    - name: {{ id | json }}
    - kubeconfig: /etc/kubernetes/admin.conf
    - require:
      - kubernetes: remove-{{ id }}-pods

remove-{{ id }}-member:
  etcd.absent:
    - name: {{ id | json }}
    - require:
      - kubernetes: remove-{{ id }}-node

{%- if is_at_hand %}

remove-{{ id }}-keys:
  cmd.script:
    - name: salt://kubernetes/files/forget
    - delegate_to: {{ id | json }}
    - onlyif: {{ is_ours | json }}
    - require:
      - etcd: remove-{{ id }}-member
{%- endif %}

remove-{{ id }}-subnet:
  cni.absent:
    - name: {{ id | json }}
    {%- for argument, value in salt['pillar.get']('cni', {}).items() if argument in ['prefix', 'endpoints', 'ca', 'cert', 'key'] %}
    - {{ {argument: value} | json }}
    {%- endfor %}
    - require:
      - etcd: remove-{{ id }}-member
    # So that this run also takes away the routes to it.
    - require_in:
      - cni: pod-network
        hosts: {{ listed(nodes) }}
{%- endfor %}

{%- endif %}
{%- endif %}
