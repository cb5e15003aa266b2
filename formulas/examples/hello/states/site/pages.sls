include:
  - site

home-page:
  file.managed:
    - name: {{ (grains.folder ~ '/index.html') | json }}
    - contents: {{ ('<h1>' ~ pillar.site.greeting ~ '</h1>') | json }}
    - require:
      - file: site-config
