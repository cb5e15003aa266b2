base:
  '*':
    - site
  'G@role:web':
    - site.pages
