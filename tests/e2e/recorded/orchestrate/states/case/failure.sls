{% from 'stages.jinja' import stage, command with context %}
{{ stage('breaks', 'web*', pillar={'fails': ['web1']}) }}
{{ stage('requires', 'db1') }}
    - require: [breaks]
{{ stage('further', 'web2') }}
    - require: [requires]
    - allow_fail: 5
{{ stage('watches', 'db1') }}
    - watch: [breaks]
{{ stage('changes', 'db1') }}
    - onchanges: [breaks]
{{ stage('unrelated', 'web*') }}
{{ stage('either', 'db1') }}
    - require_any: [breaks, unrelated]
{{ stage('rescue', 'web*') }}
    - onfail: [breaks]
{{ stage('rescue-blocked', 'db1') }}
    - onfail: [requires]
{{ stage('rescue-all', 'db1') }}
    - onfail_all: [breaks, unrelated]
