{% from 'stages.jinja' import stage, command with context %}
{{ stage('busy', 'web1') }}
calm:
  test.succeed_without_changes
stirred:
  test.succeed_without_changes:
    - watch: [busy]
{{ stage('on-calm', 'db1') }}
    - onchanges: [calm]
{{ stage('on-stirred', 'db1') }}
    - onchanges: [stirred]
stop:
  test.fail_without_changes:
    - failhard: true
{{ stage('after-stop', 'db1') }}
