{% from 'map.jinja' import note with context %}
work:
  cmd.run:
    - name: {{ note('work') }}; test {{ grains.id }} = {{ 'none' if grains.id in pillar.get('fails', []) else grains.id }}
