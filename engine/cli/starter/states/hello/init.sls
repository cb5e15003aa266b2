# `saltmarsh doc` lists the state functions, and `saltmarsh doc file.managed` explains one.
greeting:
  file.managed:
    - name: {{ pillar.hello.path }}
    - source: salt://hello/files/greeting.jinja
    - template: jinja
    - mode: '0644'

announce:
  cmd.run:
    - name: echo the greeting has changed
    - timeout: 10s
    - onchanges:
      - file: greeting
