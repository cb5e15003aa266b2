{% from 'stages.jinja' import stage, command with context %}
sync:
  salt.runner:
    - name: saltutil.sync_all
pause:
  salt.runner:
    - name: test.sleep
    - s_time: 1
    - require: [sync]
{{ stage('on-pause', 'db1') }}
    - onchanges: [pause]
{{ stage('on-sync', 'db1') }}
    - onchanges: [sync]
