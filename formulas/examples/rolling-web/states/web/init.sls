# A rolling upgrade: raise web:version in the pillar, and apply.
{% set web = pillar['web'] %}

# Unpacking a release disturbs nothing, so all hosts do it at once.
web-release:
  file.managed:
    - name: /srv/web/{{ web.version }}/version
    - contents: {{ web.version | yaml_dquote }}
    - makedirs: true
    - mode: '0644'

# The states of the group `web` are one section. A batch of hosts enters it only when the batch
# before has come through healthy.
web-unit:
  file.managed:
    - name: /etc/systemd/system/web.service
    - source: salt://web/files/web.service.jinja
    - template: jinja
    - mode: '0644'
    - rollout: {group: web, batch: {{ web.batch }}, max_fail: 0}
    - require:
      - file: web-release

web-service:
  service.running:
    - name: web
    - enable: true
    - rollout: {group: web}
    - watch:
      - file: web-unit

web-healthy:
  http.wait_for_successful_query:
    - name: http://localhost:{{ web.port }}/version
    - status: 200
    - match: {{ web.version | yaml_dquote }}
    - timeout: {{ web.patience }}
    - rollout: {group: web}
    - require:
      - service: web-service
