{% from 'stages.jinja' import stage, command with context %}
{{ stage('quiet', 'web*', 'quiet') }}
{{ stage('busy', 'web1') }}
{{ stage('on-quiet', 'web*', 'reacts') }}
    - onchanges: [quiet]
{{ stage('on-either', 'web*', 'reacts') }}
    - onchanges: [quiet, busy]
{{ stage('no-failure', 'web*', 'reacts') }}
    - onfail: [busy]
{{ stage('after-skipped', 'db1') }}
    - require: [on-quiet]
{{ stage('on-skipped', 'db1') }}
    - onchanges: [on-quiet]
{{ stage('watches', 'db1') }}
    - watch: [quiet]
