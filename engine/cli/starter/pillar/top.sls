# Which data each host gets.
base:
  '*':
    - hello
