it is installed:
  arguments: {name: db}
  observed: {}
  expected: {}

a dependency is shown, but only the package is asked for:
  arguments: {name: db}
  observed: {packages: {db: ["", "2"]}, consequences: {lib: ["1", "3"]}}
  expected:
    changes: {db: {old: "", new: "2"}, lib: {old: "1", new: "3"}}
    actions: [install db]

a conflict makes the installation destructive:
  arguments: {name: db}
  observed: {packages: {db: ["", "2"]}, consequences: {old-db: ["1", ""]}}
  expected:
    changes: {db: {old: "", new: "2"}, old-db: {old: "1", new: ""}}
    actions: [install db]
    destructive: true

the hold comes after the installation:
  arguments: {name: db, hold: true}
  observed: {packages: {db: ["1", "2"]}, new_holds: [db]}
  expected:
    changes: {db: {old: "1", new: "2", hold: true}}
    actions: [install db, hold db]
