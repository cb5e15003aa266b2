a unit that does not exist is stopped:
  arguments: {name: web, enable: false}
  observed: {}
  expected: {}

one that is still starting is stopped too:
  arguments: {name: web, enable: false}
  observed: {unit: [activating, enabled]}
  expected:
    changes: {web: {old: activating, new: inactive}, boot: {old: enabled, new: disabled}}
    actions: [stop web, disable web]
    destructive: true
