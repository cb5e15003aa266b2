{%- from 'etcd/map.jinja' import etcd, is_member, cluster with context %}
{%- from 'etcd/environment.jinja' import environment with context %}
{%- if is_member %}

include:
  - etcd.installed
  {%- if etcd.tls %}
  - etcd.certificates
  {%- endif %}

etcd-prepared:
  etcd.prepared:
    {{ cluster() }}
    - binary: {{ etcd.binary | json }}
    {%- if etcd.config %}
    - config: {{ etcd.config | json }}
    {%- endif %}
    - timeout: {{ etcd.timeout | json }}
    - require:
      - sls: etcd.installed
      {%- if etcd.tls %}
      - x509: etcd-certificate
      {%- endif %}

{%- if etcd.data_dir.startswith('/var/lib/etcd/') %}

etcd-home:
  file.directory:
    - name: /var/lib/etcd
    - user: etcd
    - require:
      - etcd: etcd-prepared
    - require_in:
      - file: etcd-data
{%- endif %}

etcd-data:
  file.directory:
    - name: {{ etcd.data_dir | json }}
    - user: etcd
    - mode: '0700'
    - makedirs: true
    - require:
      - etcd: etcd-prepared

etcd-config:
  file.managed:
    - name: /etc/etcd/wanted.env
    - contents: {{ environment | json }}
    - mode: '0644'
    - makedirs: true
    - require:
      - etcd: etcd-prepared

etcd-unit:
  file.managed:
    - name: /etc/systemd/system/etcd.service
    - source: salt://etcd/files/etcd.service
    - mode: '0644'
    - require:
      - etcd: etcd-prepared

{%- endif %}
