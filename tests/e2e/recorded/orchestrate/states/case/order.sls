{% from 'stages.jinja' import stage, command with context %}
{{ stage('late', 'db1') }}
    - order: last
{{ stage('one', 'web*') }}
    - require: [{salt: two}]
{{ stage('two', 'db1') }}
{{ stage('three', 'web2') }}
    - require_in: [two]
{{ stage('four', 'web1') }}
