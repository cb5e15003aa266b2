nginx-package:
  pkg.installed:
    - name: nginx

release:
  file.managed:
    - name: /srv/site/{{ pillar.release }}/index.html
    - contents: release {{ pillar.release }} on {{ grains.id }}
    - makedirs: true
    - mode: '0644'

# One web server runs it, and the others wait. Put your application's own command here.
migrate:
  cmd.run:
    - name: echo {{ pillar.release | quote }} >>/srv/site/migrations
    - undo: sed -i '$d' /srv/site/migrations
    - run_once: true
    - repeat_failed: true
    - onchanges: [release]

# From here on, one host at a time. The command fails until the server's last request is answered.
leave-balancer:
  cmd.run:
    - name: balancer drain {{ grains.id | quote }}
    - delegate_to: {{ pillar.balancer }}
    - undo: until balancer ready {{ grains.id | quote }}; do sleep 1; done
    - retry: {attempts: 60, interval: 1}
    - rollout: {group: deploy, batch: 1, on_failure: undo}
    - require:
      - service: haproxy
        hosts: {{ pillar.balancer }}
    - prereq:
      - file: site

site:
  file.managed:
    - name: /etc/nginx/conf.d/site.conf
    - source: salt://web/files/site.conf.jinja
    - template: jinja
    - rollout: {group: deploy}
    - require: [nginx-package, migrate]

nginx:
  service.running:
    - enable: true
    - reload: true
    - rollout: {group: deploy}
    - watch: [site]

serving:
  http.wait_for_successful_query:
    - name: http://localhost:8080/
    - match: 'release {{ pillar.release }} '
    - timeout: {{ pillar.get('patience', '30s') }}
    - rollout: {group: deploy}
    - require:
      - service: nginx

rejoin-balancer:
  cmd.run:
    - name: balancer ready {{ grains.id | quote }}
    - delegate_to: {{ pillar.balancer }}
    - undo: until balancer drain {{ grains.id | quote }}; do sleep 1; done
    - retry: {attempts: 30, interval: 1}
    - repeat_failed: true
    - onchanges: [leave-balancer]
    - rollout: {group: deploy}
    - require: [serving]
