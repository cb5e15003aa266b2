{% from 'stages.jinja' import stage, command with context %}
{{ stage('hard', 'web*', 'hard') }}
{{ stage('next', 'web*') }}
{{ stage('hard-again', 'web*', 'hard') }}
