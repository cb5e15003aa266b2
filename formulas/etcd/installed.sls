{%- from 'etcd/map.jinja' import etcd, is_member with context %}
{%- if is_member %}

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
