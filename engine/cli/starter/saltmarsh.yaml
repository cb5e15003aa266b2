# Settings for this project. Each is also a flag: see `saltmarsh --help`.
inventory: roster
states: states
pillar_root: pillar
# sudo: true
# A state that failed to react to a change, such as a migration, stays due until it succeeds.
repeat_failed: true
# A host that takes no new login after its changes goes back by itself.
lockout: undo
