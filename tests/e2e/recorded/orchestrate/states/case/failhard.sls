{% from 'stages.jinja' import stage, command with context %}
{{ stage('breaks', 'web*', pillar={'fails': ['web1']}) }}
    - failhard: true
{{ stage('unrelated', 'db1') }}
{{ stage('rescue', 'db1') }}
    - onfail: [breaks]
