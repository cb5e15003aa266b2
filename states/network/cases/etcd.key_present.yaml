a new key is put only if it is still absent:
  arguments: {name: /a, value: blue}
  observed: {cluster: 1}
  expected:
    changes: {value: {old: null, new: blue}}
    actions: [put /a=blue over nothing]

another value is replaced at its revision:
  arguments: {name: /a, value: blue}
  observed: {cluster: 1, old: {key: /a, value: red, revision: 7}}
  expected:
    changes: {value: {old: red, new: blue}}
    actions: [put /a=blue over /a@7]

the same value stays:
  arguments: {name: /a, value: 7}
  observed: {cluster: 1, old: {key: /a, value: '7', revision: 7}}
  expected: {}

an empty value is not an absent key:
  arguments: {name: /a, value: ''}
  observed: {cluster: 1}
  expected:
    changes: {value: {old: null, new: ''}}
    actions: [put /a= over nothing]

hidden values are not shown:
  arguments: {name: /a, value: blue, show_changes: false}
  observed: {cluster: 1, old: {key: /a, value: red, revision: 7}}
  expected:
    changes: {value: {old: <hidden>, new: <hidden>}}
    actions: [put /a=blue over /a@7]
