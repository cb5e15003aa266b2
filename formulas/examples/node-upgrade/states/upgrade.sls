# Replaces the kubelet, one node at a time. A host's id is the name of its node.
{% set kubelet = pillar.kubelet %}

drain:
  kubernetes.drained:
    - name: {{ grains.id }}
    - ignore_daemonsets: true
    - timeout: 15m
    - rollout: {group: nodes}
    # Only if the kubelet is about to change.
    - prereq:
      - file: kubelet

kubelet:
  file.managed:
    - name: {{ kubelet.path }}
    - source: {{ kubelet.source }}
    - source_hash: {{ kubelet.get('source_hash') | json }}
    - mode: '0755'
    - rollout: {group: nodes}

restart:
  cmd.run:
    - name: {{ kubelet.restart | json }}
    - rollout: {group: nodes}
    - onchanges:
      - file: kubelet

back:
  kubernetes.ready:
    - node: {{ grains.id }}
    - version: {{ kubelet.version }}
    - timeout: 5m
    - rollout: {group: nodes}
    - require:
      - cmd: restart

uncordon:
  kubernetes.uncordoned:
    - name: {{ grains.id }}
    - rollout: {group: nodes}
    - require:
      - kubernetes: back
    - watch:
      - kubernetes: drain
