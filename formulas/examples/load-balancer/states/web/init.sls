nginx-package:
  pkg.installed:
    - name: nginx

release:
  file.managed:
    - name: /srv/site/{{ pillar.release }}/index.html
    - contents: release {{ pillar.release }} on {{ grains.id }}
    - makedirs: true
    - mode: '0644'

# From here on, one host at a time. The balancer's check fails while this file exists.
leave-balancer:
  cmd.run:
    - name: touch /run/site-draining && sleep 1
    - rollout: {group: deploy, batch: 1}
    - prereq:
      - file: site

site:
  file.managed:
    - name: /etc/nginx/conf.d/site.conf
    - source: salt://web/files/site.conf.jinja
    - template: jinja
    - rollout: {group: deploy}
    - require: [nginx-package, release]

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
    - timeout: 30s
    - rollout: {group: deploy}
    - require:
      - service: nginx

rejoin-balancer:
  cmd.run:
    - name: rm /run/site-draining && sleep 1
    - onlyif: test -e /run/site-draining
    - rollout: {group: deploy}
    - require: [serving]
