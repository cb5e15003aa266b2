there is no such key:
  arguments: {name: /a}
  observed: {cluster: 1, keys: []}
  expected: {}

one key is deleted at its revision:
  arguments: {name: /a}
  observed: {cluster: 1, keys: [{key: /a, value: x, revision: 4}]}
  expected:
    changes: {deleted keys: 1}
    actions: [delete /a@4]
    destructive: true

a prefix deletes the keys that were seen, and no range:
  arguments: {name: /old/, prefix: true}
  observed:
    cluster: 1
    keys: [{key: /old/1, value: x, revision: 4}, {key: /old/2, value: y, revision: 9}]
  expected:
    changes: {deleted keys: 2}
    actions: [delete /old/1@4 /old/2@9]
    destructive: true

another host is about to put the key:
  arguments: {name: /a}
  observed: {cluster: 1, keys: [], is_contested: true}
  expected: {undecided: true}
