there is nothing to remove:
  arguments: {name: /a}
  observed: {}
  expected: {}

a removal is destructive:
  arguments: {name: /a}
  observed: {text: a}
  expected: {changes: {removed: /a}, actions: [remove /a], destructive: true}

the root is never removed:
  arguments: {name: /}
  observed: {text: ""}
  expected: {fails: will not remove /}
