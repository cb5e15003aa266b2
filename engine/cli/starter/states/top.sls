# Which states each host gets. A target is a glob, a group, or Salt's compound syntax.
base:
  '*':
    - hello
