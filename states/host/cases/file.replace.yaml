line endings are kept:
  arguments: {name: /a, pattern: "^b$", repl: c}
  observed: {text: "a\r\nb\r\n"}
  expected:
    changes: {diff: "--- \n+++ \n@@ -1,2 +1,2 @@\n a\r\n-b\r\n+c\r\n"}
    actions: ['write a\r\nc\r\n to /a']

nothing matches:
  arguments: {name: /a, pattern: x, repl: y}
  observed: {text: "a\n"}
  expected: {}

the file must exist:
  arguments: {name: /a, pattern: x, repl: y}
  observed: {}
  expected: {fails: /a does not exist}
