{%- from 'etcd/restore.jinja' import restored with context %}
{{ restored('etcd-restored', []) }}
