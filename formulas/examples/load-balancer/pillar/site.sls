release: '1'
balancer: lb1

admins:
  deploy:
    - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXMh deploy
