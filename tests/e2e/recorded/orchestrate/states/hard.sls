{% from 'map.jinja' import note with context %}
first:
  cmd.run:
    - name: {{ note('first') }}; test {{ grains.id }} != web1
    - failhard: true
second:
  cmd.run:
    - name: {{ note('second') }}
