{% from 'map.jinja' import note with context %}
values:
  cmd.run:
    - name: {{ note(pillar.app.port ~ '-' ~ pillar.app.user) }}
