base:
  '*': [common]
  db1: [db]
