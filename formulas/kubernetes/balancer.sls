{%- from 'kubernetes/map.jinja' import is_node with context %}
{%- if is_node %}
{%- from 'kubernetes/fleet.jinja' import servers with context %}

include:
  - kubernetes.certificates

kube-api-balancer-config:
  file.managed:
    - name: /etc/kubernetes/balancer.cfg
    - source: salt://kubernetes/files/balancer.cfg.jinja
    - template: jinja
    - context: {servers: {{ servers | json }}}
    - mode: '0644'
    - require:
      - kubernetes-authority

kube-api-balancer-unit:
  file.managed:
    - name: /etc/systemd/system/kube-api-balancer.service
    - source: salt://kubernetes/files/balancer.service
    - mode: '0644'
    - require:
      - file: kube-api-balancer-config

kube-api-balancer:
  service.running:
    - enable: true
    - reload: true
    - require:
      - file: kube-api-balancer-unit
    - watch:
      - file: kube-api-balancer-config

{%- endif %}
