{% from 'stages.jinja' import stage, command with context %}
{{ stage('inner', pillar.get('host', 'web1')) }}
