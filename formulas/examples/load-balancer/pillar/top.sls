base:
  '*':
    - site
  # Only the balancer is given the secret.
  balancer:
    - secrets
