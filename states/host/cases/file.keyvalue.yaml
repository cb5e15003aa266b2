only the named key gets the value:
  arguments: {name: /a, key: port, value: 2}
  observed: {text: "export=1\nport=1\n"}
  expected:
    changes: {diff: "--- \n+++ \n@@ -1,2 +1,2 @@\n export=1\n-port=1\n+port=2\n"}
    actions: ['write export=1\nport=2\n to /a']

the key has its value:
  arguments: {name: /a, key: port, value: 1}
  observed: {text: "port=1\n"}
  expected: {}
