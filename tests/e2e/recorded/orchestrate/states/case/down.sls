{% from 'stages.jinja' import stage, command with context %}
{{ stage('expected', '*1') }}
{{ stage('after-expected', 'web2') }}
    - require: [expected]
{{ stage('unexpected', '*1') }}
    - expect_minions: false
{{ stage('after-unexpected', 'web2') }}
    - require: [unexpected]
{{ stage('allowed', '*1') }}
    - allow_fail: 1
{{ stage('after-allowed', 'web2') }}
    - require: [allowed]
{{ command('function', '*1') }}
{{ stage('after-function', 'web2') }}
    - require: [function]
{{ command('strict', '*1') }}
    - expect_minions: true
{{ stage('after-strict', 'web2') }}
    - require: [strict]
{{ command('nobody', 'gone1') }}
{{ stage('after-nobody', 'web2') }}
    - require: [nobody]
