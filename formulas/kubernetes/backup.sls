{%- from 'etcd/map.jinja' import etcd, is_member with context %}
{%- from 'etcd/backup.jinja' import backed_up with context %}
{%- set control_plane = salt['pillar.get']('kubernetes:control_plane', []) %}
{%- if control_plane is not list or not control_plane %}
  {{- raise('the pillar kubernetes:control_plane must be a list of inventory ids') }}
{%- endif %}
{%- set control_plane = control_plane | map('string') | list %}
{%- if not control_plane | select('in', etcd.members) | list %}
  {{- raise('a backup needs a host of kubernetes:control_plane that is in etcd:members') }}
{%- endif %}

{#- An apply makes everything else again from these. #}
{%- set files = [] %}
{%- for name in ['ca.crt', 'authority.crt', 'authority.key', 'front-proxy-ca.crt',
    'front-proxy-authority.crt', 'front-proxy-authority.key', 'sa.key', 'encryption.yaml'] %}
  {%- do files.append('/etc/kubernetes/pki/' ~ name) %}
{%- endfor %}

{%- if is_member and grains.id in control_plane %}
{{ backed_up('kubernetes-backup', files) }}
{%- endif %}
