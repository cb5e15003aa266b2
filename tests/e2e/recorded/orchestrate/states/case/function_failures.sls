{% from 'stages.jinja' import stage, command with context %}
{{ command('exits', 'web1', 'exit 3') }}
{{ stage('after-exits', 'db1') }}
    - require: [exits]
{{ command('accepted', 'web1', 'exit 3') }}
    - kwarg: {success_retcodes: [3]}
{{ stage('after-accepted', 'db1') }}
    - require: [accepted]
{{ command('ignored', 'web1', 'exit 3') }}
    - kwarg: {ignore_retcode: true}
{{ stage('after-ignored', 'db1') }}
    - require: [ignored]
test.false:
  salt.function:
    - tgt: web1
{{ stage('after-false', 'db1') }}
    - require: [test.false]
