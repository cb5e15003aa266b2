{# Each host's `folder` grain, set in the roster, says where its site goes. #}
site-config:
  file.managed:
    - name: {{ (grains.folder ~ '/site.conf') | json }}
    - source: salt://site/site.conf.jinja
    - template: jinja
    - mode: '0640'
    - makedirs: true

site-reload:
  cmd.run:
    - name: date >> reloads.log
    - cwd: {{ grains.folder | json }}
    - onchanges:
      - file: site-config
