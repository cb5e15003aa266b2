{% from 'stages.jinja' import stage, command with context %}
{{ stage('plain', 'web1', 'values') }}
{{ stage('merged', 'web1', 'values', {'app': {'port': 8080}}) }}
{{ stage('again', 'web1', 'values') }}
{{ stage('own', 'web1', 'values', {'app': {'user': 'of' ~ pillar.app.user}}) }}
