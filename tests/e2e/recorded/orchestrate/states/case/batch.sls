{% from 'stages.jinja' import stage, command with context %}
{{ stage('goes-on', 'web*', pillar={'fails': ['web1', 'web2'], 'host': 'any'}) }}
    - batch: 1
{{ stage('after', 'db1') }}
    - require: [goes-on]
{{ stage('subset', 'web*', pillar={'host': 'any'}) }}
    - subset: 1
{{ stage('stops', 'web*', pillar={'fails': ['web1', 'web2'], 'host': 'any'}) }}
    - batch: 50%
    - failhard: true
