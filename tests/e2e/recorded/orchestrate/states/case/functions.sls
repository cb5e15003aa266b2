{% from 'stages.jinja' import stage, command with context %}
{{ command('command', 'web*') }}
ping:
  salt.function:
    - name: test.ping
    - tgt: web*
{{ stage('on-ping', 'db1') }}
    - onchanges: [ping]
keywords:
  salt.function:
    - name: cmd.run
    - tgt: web1
    - arg: ['echo keywords web1 $PWD-$WORD >>{{ grains.log }}', cwd=/usr]
    - kwarg: {env: {WORD: hello}}
file.append:
  salt.function:
    - tgt: web1
    - arg: [{{ grains.log }}, append web1 line]
state.apply:
  salt.function:
    - tgt: web2
    - arg: [work]
    - kwarg: {pillar: {stage: applied}}
mine.update:
  salt.function:
    - tgt: web*
