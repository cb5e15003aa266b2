{% set folder = salt['pillar.get']('spool:folder', '/var/spool/example') %}

settings:
  file.managed:
    - name: {{ folder }}/spool.conf
    - makedirs: true
    - contents: limit_mib = {{ salt['disk.size']('/', unit='MiB') | int // 10 }}

queue:
  fifo.present:
    - name: {{ folder }}/queue
    - require:
      - file: settings
