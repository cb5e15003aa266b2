# Settings for this project. Each is also a flag: see `saltmarsh --help`.
inventory: roster
states: states
pillar_root: pillar
# sudo: true
