{% from 'map.jinja' import note with context %}
source:
  test.succeed_with_changes
still:
  test.succeed_without_changes
on-source:
  cmd.run:
    - name: {{ note('on-source') }}
    - onchanges: [source]
on-still:
  cmd.run:
    - name: {{ note('on-still') }}
    - onchanges: [still]
on-failure:
  cmd.run:
    - name: {{ note('on-failure') }}
    - onfail: [still]
watcher:
  cmd.wait:
    - name: {{ note('watcher') }}
    - watch: [source]
listens:
  cmd.wait:
    - name: {{ note('listener') }}
    - listen: [source]
ahead:
  cmd.run:
    - name: {{ note('ahead') }}
    - prereq: [target]
target:
  cmd.run:
    - name: {{ note('target') }}
not-ahead:
  cmd.run:
    - name: {{ note('not-ahead') }}
    - prereq: [calm]
calm:
  test.succeed_without_changes
