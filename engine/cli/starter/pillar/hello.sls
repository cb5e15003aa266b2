# For a secret, paste what `saltmarsh secret encrypt` prints.
hello:
  greeting: Hello
  path: /tmp/hello.txt
