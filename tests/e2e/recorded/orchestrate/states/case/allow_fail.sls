{% from 'stages.jinja' import stage, command with context %}
{{ stage('one', 'web*', pillar={'fails': ['web1']}) }}
    - allow_fail: 1
{{ stage('after-one', 'db1') }}
    - require: [one]
{{ stage('two', 'web*', pillar={'fails': ['web1', 'web2']}) }}
    - allow_fail: 1
{{ stage('after-two', 'db1') }}
    - require: [two]
