web:
  kubernetes.applied:
    - source: salt://workload.yaml

web-ready:
  kubernetes.ready:
    - workload: statefulset/web
    - timeout: 5m
    - require: [web]
