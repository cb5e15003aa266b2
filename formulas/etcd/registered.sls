{%- from 'etcd/map.jinja' import etcd, is_member, cluster, rollout with context %}
{%- if is_member %}

include:
  - etcd.prepared

etcd-resumed:
  etcd.resumed:
    {{ cluster() }}
    - timeout: {{ etcd.timeout | json }}
    - require:
      - sls: etcd.prepared

etcd-registered:
  etcd.registered:
    {{ cluster() }}
    - wait: {{ etcd.wait | json }}
    - timeout: {{ etcd.timeout | json }}
    {{ rollout('etcd') }}
    - require:
      - etcd: etcd-resumed

{%- endif %}
