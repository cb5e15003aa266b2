/tmp/answers.json:
  file.managed:
    - source: salt://answers.jinja
    - template: jinja
