there is no such user:
  arguments: {name: ann}
  observed: {}
  expected: {}

a purge names the home:
  arguments: {name: ann, purge: true}
  observed: {user: [1500, /home/ann, /bin/sh], home_owner: 1500}
  expected: {changes: {ann: removed, /home/ann: removed}, actions: [purge ann], destructive: true}

not even force purges a system folder:
  arguments: {name: bin, purge: true, force: true}
  observed: {user: [2, /bin, /bin/false], home_owner: 0}
  expected: {fails: "will not purge /bin: bin does not own it"}
