{% from 'stages.jinja' import stage, command with context %}
{{ stage('breaks', 'web1', pillar={'fails': ['web1']}) }}
    - failhard: true
{{ stage('inner-unrelated', 'web2') }}
