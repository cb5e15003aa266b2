site:
  greeting: Hello from saltmarsh
  workers: 4
