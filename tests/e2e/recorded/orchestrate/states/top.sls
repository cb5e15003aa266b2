base:
  'web*': [work, more]
  db1: [more]
