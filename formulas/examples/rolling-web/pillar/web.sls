web:
  version: '1.0'
  bind: 0.0.0.0
  port: 8080
  batch: 34%
  # How long a new release may take to answer.
  patience: 40s
