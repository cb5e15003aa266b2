{#- The pillar `cni` holds the arguments of cni.configured, and `plugins`. #}
{%- set cni = {'timeout': '90s'} %}
{%- set control_plane = salt['pillar.get']('kubernetes:control_plane', []) %}
{%- if control_plane and 'network' not in salt['pillar.get']('cni', {}) %}
  {%- do cni.update({'network': '10.244.0.0/16'}) %}
{%- endif %}
{%- do cni.update(salt['pillar.get']('cni', {})) %}
{%- set plugins = cni.pop('plugins', none) %}
{%- if 'network' not in cni %}{{ raise('the pillar cni:network is required') }}{% endif %}

{%- set members = [] if 'endpoints' in cni else salt['pillar.get']('etcd:members', control_plane) %}
{%- if not members and 'endpoints' not in cni %}
  {{- raise('the pillar needs etcd:members, or cni:endpoints') }}
{%- endif %}

{#- A node that is being removed must not claim a subnet again. #}
{%- if not control_plane or grains.id not in (salt['pillar.get']('kubernetes:remove') or []) %}

{%- if members %}
include:
  - etcd.running
{%- endif %}

{%- if plugins is not false %}

cni-plugins:
  pkg.installed:
    - name: containernetworking-plugins
    {%- if plugins is none %}
    - creates: /opt/cni/bin/bridge
    - onlyif: apt-cache show containernetworking-plugins
    {%- endif %}
{%- endif %}

pod-network:
  cni.configured:
    {%- for argument, value in cni.items() %}
    - {{ {argument: value} | json }}
    {%- endfor %}
    {%- if members %}
    - require:
      - etcd: etcd-member
        hosts: {{ ('L@' ~ members | join(',')) | json }}
        need: majority
    {%- endif %}

{%- endif %}
