{% from 'stages.jinja' import stage, command with context %}
{{ stage('excused', 'web*', pillar={'fails': ['web1']}) }}
    - fail_minions: db1, web1
{{ stage('after-excused', 'db1') }}
    - require: [excused]
{{ stage('other', 'web*', pillar={'fails': ['web2']}) }}
    - fail_minions: [web1]
{{ stage('after-other', 'db1') }}
    - require: [other]
{{ command('function', 'web1', 'false') }}
    - fail_minions: [web1]
{{ stage('after-function', 'db1') }}
    - require: [function]
