it runs:
  arguments: {name: web, enable: true}
  observed: {unit: [active, enabled]}
  expected: {}

it is enabled only once it has started:
  arguments: {name: web, enable: true}
  observed: {unit: [failed, disabled]}
  expected:
    changes: {boot: {old: disabled, new: enabled}, web: {old: failed, new: active}}
    actions: [start web, enable web]

a static unit is not enabled:
  arguments: {name: web, enable: true}
  observed: {unit: [active, static]}
  expected: {}

a watched change restarts it:
  arguments: {name: web}
  observed: {unit: [active, enabled]}
  reacts: true
  expected: {changes: {web: restarted}, actions: [restart web]}

a watched change only starts one that is stopped:
  arguments: {name: web, reload: true}
  observed: {unit: [inactive, enabled]}
  reacts: true
  expected: {changes: {web: {old: inactive, new: active}}, actions: [start web]}

a masked unit is refused:
  arguments: {name: web}
  observed: {unit: [inactive, masked]}
  expected: {fails: "web is masked; `unmask: true` lifts that"}

there is no such unit:
  arguments: {name: web}
  observed: {}
  expected: {fails: there is no service `web`}

one that is enabled only until the next boot is enabled for good:
  arguments: {name: web, enable: true}
  observed: {unit: [active, enabled-runtime]}
  expected:
    changes: {boot: {old: enabled-runtime, new: enabled}}
    actions: [enable web]
