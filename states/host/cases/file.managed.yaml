the file is as it should be:
  arguments: {name: /etc/a}
  observed: {text: "a\n", wanted_mode: "644"}
  expected: {}

a new file is written with its mode:
  arguments: {name: /etc/a}
  observed: {wanted_text: "a\n", wanted_mode: "600"}
  expected:
    changes: {diff: New file, contents: "a\n", mode: "0600"}
    actions: ['write a\n to /etc/a with mode 600']

only the mode differs, so the contents are left alone:
  arguments: {name: /etc/a}
  observed: {text: "a\n", wanted_mode: "600"}
  expected:
    changes: {mode: {old: "0644", new: "0600"}}
    actions: [leave /etc/a with mode 600]

new contents are checked before they are written:
  arguments: {name: /etc/a, check_cmd: visudo -cf}
  observed: {text: "a\n", wanted_text: "b\n"}
  expected:
    changes: {diff: "--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n"}
    actions: [check, 'write b\n to /etc/a']

folders can be entered by whoever may read the file:
  arguments: {name: /a/b/c, makedirs: true}
  observed: {missing_folders: [/a, /a/b], wanted_text: c, wanted_mode: "640"}
  expected:
    changes: {diff: New file, contents: c, mode: "0640"}
    actions: [make /a with mode 750, make /a/b with mode 750, write c to /a/b/c with mode 640]

a missing folder is not made unasked:
  arguments: {name: /a/b}
  observed: {missing_folders: [/a], wanted_text: b}
  expected: {fails: "cannot create /a/b: there is no folder /a; `makedirs: true` makes it"}
