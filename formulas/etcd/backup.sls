{%- from 'etcd/map.jinja' import is_member with context %}
{%- from 'etcd/backup.jinja' import backed_up with context %}
{%- if is_member %}
{{ backed_up('etcd-backup', []) }}
{%- endif %}
