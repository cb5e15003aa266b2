base:
  '*':
    - admins
  web:
    - web
  balancer:
    - balancer
