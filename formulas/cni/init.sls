{#- The pillar `cni` holds the arguments of cni.configured, and `plugins`. #}
{%- set cni = {'timeout': '90s'} %}
{%- do cni.update(salt['pillar.get']('cni', {})) %}
{%- set plugins = cni.pop('plugins', none) %}
{%- if 'network' not in cni %}{{ raise('the pillar cni:network is required') }}{% endif %}

{%- set members = [] if 'endpoints' in cni else salt['pillar.get']('etcd:members', []) %}
{%- if not members and 'endpoints' not in cni %}
  {{- raise('the pillar needs etcd:members, or cni:endpoints') }}
{%- endif %}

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
