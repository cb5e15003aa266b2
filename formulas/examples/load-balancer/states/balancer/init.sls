{% if 'stats_password' not in pillar %}
{{ raise('there is no stats_password in pillar/secrets.sls; README.md says how to make it') }}
{% endif %}

balancer-command:
  pkg.installed:
    - name: socat
  file.managed:
    - name: /usr/local/sbin/balancer
    - source: salt://balancer/files/balancer
    - mode: '0755'

haproxy:
  pkg.installed: []
  file.managed:
    - name: /etc/haproxy/haproxy.cfg
    - source: salt://balancer/files/haproxy.cfg.jinja
    - template: jinja
    - mode: '0600'
    - check_cmd: haproxy -c -f
    - require:
      - pkg: haproxy
  service.running:
    - enable: true
    - reload: true
    - require: [balancer-command]
    - watch:
      - file: haproxy

balanced:
  http.wait_for_successful_query:
    - name: http://localhost/
    - status: 200
    - timeout: 30s
    - require:
      - service: haproxy
      - cmd: rejoin-balancer
        hosts: web
        need: any
