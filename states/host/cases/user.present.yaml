the user is as it should be:
  arguments: {name: ann, uid: 1500, shell: /bin/sh}
  observed: {user: [1500, /home/ann, /bin/sh]}
  expected: {}

a new user:
  arguments: {name: ann, uid: 1500}
  observed: {}
  expected:
    changes: {name: ann, uid: 1500}
    actions: [add ann with uid Some(1500) and shell None]

only what differs is changed:
  arguments: {name: ann, uid: 1500, shell: /bin/bash}
  observed: {user: [1500, /home/ann, /bin/sh]}
  expected:
    changes: {shell: {old: /bin/sh, new: /bin/bash}}
    actions: [give ann uid None and shell Some("/bin/bash")]

another uid needs permission:
  arguments: {name: ann, uid: 1501}
  observed: {user: [1500, /home/ann, /bin/sh]}
  expected:
    fails: "ann has another uid; `allow_uid_change: true` changes it, but not the owner of files outside the home"
