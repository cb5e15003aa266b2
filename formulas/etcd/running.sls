{%- from 'etcd/map.jinja' import etcd, is_member, cluster, rollout with context %}
{%- if is_member %}

include:
  - etcd.registered

etcd-member:
  etcd.running:
    {{ cluster() }}
    - binary: {{ etcd.binary | json }}
    - wait: {{ etcd.wait | json }}
    - timeout: {{ etcd.timeout | json }}
    {{ rollout('etcd') }}
    - require:
      - etcd: etcd-registered

{%- endif %}
