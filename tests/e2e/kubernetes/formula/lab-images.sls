# In place of a registry.
{% if grains.id in pillar.kubernetes.control_plane + pillar.kubernetes.get('workers', []) %}
images:
  cmd.run:
    - name: for image in /srv/images/*.tar; do ctr -n k8s.io images import --snapshotter native $image; done
    - unless: ctr -n k8s.io images list --quiet | grep coredns
    - require: [service: containerd]
    - require_in: [service: kubelet]
{% endif %}
