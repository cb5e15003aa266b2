it is not installed:
  arguments: {name: db}
  observed: {}
  expected: {}

what depends on it goes in the same transaction:
  arguments: {name: db}
  observed: {packages: {db: ["1", ""], shop: ["2", ""]}}
  expected:
    changes: {db: {old: "1", new: ""}, shop: {old: "2", new: ""}}
    actions: [remove db shop]
    destructive: true
