{%- from 'etcd/map.jinja' import etcd, is_member with context %}
{%- if is_member %}

{#- This comes before the package, which would start an etcd of its own and take /var/lib/etcd. #}
{%- set traces = [] if salt['file.file_exists']('/etc/etcd/membership.env') else salt['etcd.leftovers'](etcd.data_dir) %}
{%- set traces = traces | select('in', ['/etc/kubernetes/manifests/etcd.yaml', '/var/lib/etcd/member']) | list %}
{%- if traces %}
etcd-foreign:
  test.fail_without_changes:
    - comment: >-
        {{ grains.id }} has {{ traces | join(' and ') }} of another etcd, such as kubeadm's. The formula does not
        take over a cluster. Use another host, or move that away if its cluster is given up for good.
    - failhard: true
{%- endif %}

{%- if etcd.archive %}
etcd-program:
  archive.extracted:
    - name: {{ etcd.folder }}
    - source: {{ etcd.archive.source | json }}
    - source_hash: {{ etcd.archive.source_hash | json }}
    - options: --strip-components=1
    - enforce_toplevel: false
    - if_missing: {{ etcd.binary }}
    - user: root
    - group: root
{%- elif etcd.get('package') %}
etcd-program:
  pkg.installed:
    - pkgs: [etcd-server, etcd-client]
{%- endif %}

etcd-user:
  user.present:
    - name: etcd
    - system: true
    - home: /var/lib/etcd
    - createhome: false
    - shell: /usr/sbin/nologin
    - unless:
      - fun: user.info
        name: etcd

{%- endif %}
