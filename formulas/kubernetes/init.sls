{%- from 'kubernetes/map.jinja' import kubernetes, is_node, members with context %}
{%- if is_node %}

include:
  - kubernetes.prepared
  - kubernetes.control_plane
  - kubernetes.removed
  - kubernetes.node
  - kubernetes.dns

{%- elif grains.id not in kubernetes.remove and salt['file.file_exists']('/etc/kubernetes/cluster.json') %}

{#- A slip in a list must not drain a node, nor may the node be left behind in silence. #}
kubernetes-forgotten:
  test.fail_without_changes:
    - comment: >-
        This host is a Kubernetes node, but the pillar lists it nowhere. Put it back under
        kubernetes:control_plane or kubernetes:workers, or under kubernetes:remove to take it out of the cluster.

{%- elif grains.id in members %}

include:
  - etcd

{%- endif %}
