{% from 'stages.jinja' import stage, command with context %}
{{ stage('list', 'web1', ['more', 'work']) }}
{{ stage('commas', 'web1', 'work,more') }}
{{ stage('without-sls', 'web1', 'work,more') }}
    - exclude: more
{{ stage('without-id', 'web1', 'work,more') }}
    - exclude: [{id: extra}]
highstate:
  salt.state:
    - tgt: '[wd][eb][b1]*'
    - highstate: true
    - pillar: {stage: highstate}
{{ stage('dev', 'web1') }}
    - saltenv: dev
