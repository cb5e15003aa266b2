{% from 'stages.jinja' import stage, command with context %}
good:
  salt.runner:
    - name: state.orchestrate
    - mods: inner.good
    - pillar: {host: web2}
{{ stage('on-good', 'db1') }}
    - onchanges: [good]
skipped:
  salt.runner:
    - name: state.orch
    - arg: [inner.good]
    - onfail: [good]
bad:
  salt.runner:
    - name: state.orchestrate
    - mods: inner.bad
{{ stage('after-bad', 'db1') }}
    - require: [bad]
blocked:
  salt.runner:
    - name: state.orchestrate
    - mods: inner.good
    - require: [bad]
{{ stage('unrelated', 'db1') }}
