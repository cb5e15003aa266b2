{% from 'map.jinja' import note with context %}
more:
  cmd.run:
    - name: {{ note('more') }}
extra:
  cmd.run:
    - name: {{ note('extra') }}
