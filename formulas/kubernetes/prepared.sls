{%- from 'kubernetes/map.jinja' import kubernetes, binaries, nodes, is_node, is_control_plane with context %}
{%- if is_node %}
{%- from 'kubernetes/programs.jinja' import flags, kubelet_config with context %}

{#- Services keep their addresses, and tokens their issuer, so these two hold for a cluster's life. #}
{%- set lasting = {'service_network': kubernetes.service_network, 'domain': kubernetes.domain} %}
{%- set mark = '/etc/kubernetes/cluster.json' %}
{%- set before = salt['file.read'](mark) | load_json if salt['file.file_exists'](mark) else lasting %}
{%- for key, value in lasting.items() if before[key] != value %}
  {{- raise('the pillar kubernetes:' ~ key ~ ' cannot change: this cluster was made with ' ~ before[key]) }}
{%- endfor %}

{%- if kubernetes.archive %}

kubernetes-archive:
  archive.extracted:
    - name: {{ kubernetes.folder }}/files
    - source: {{ kubernetes.archive.source | json }}
    - source_hash: {{ kubernetes.archive.source_hash | json }}
    - enforce_toplevel: false
    - if_missing: {{ binaries }}/kubelet
    - user: root
    - group: root
    - failhard: true

# The programs are wherever the archive has its kubelet.
kubernetes-programs:
  cmd.run:
    - name: |
        kubelet=$(find files -name kubelet -type f | head -n 1)
        [ -n "$kubelet" ] || { echo 'the archive has no kubelet' >&2; exit 1; }
        ln -sfn "${kubelet%/*}" bin
    - cwd: {{ kubernetes.folder }}
    - creates: {{ binaries }}/kubelet
    - failhard: true
{%- endif %}

# Nothing else is done on a host that fails here.
kubernetes-prepared:
  kubernetes.prepared:
    - programs:
        {%- for program, words in flags.items() %}
        {{ binaries }}/{{ program }}: {{ words | json }}
        {%- endfor %}
    - kubelet_config: {{ kubelet_config | json }}
    {%- if is_control_plane %}
    - hosts: {{ nodes | json }}
    {%- endif %}
    - timeout: {{ kubernetes.timeout | json }}
    - failhard: true

kubernetes-mark:
  file.serialize:
    - name: {{ mark }}
    - serializer: json
    - dataset: {{ dict(lasting, version=1) | json }}
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'
    - failhard: true

{%- set packages = [] %}
{#- A containerd of your own, or Docker's, is used as it is. #}
{%- for package, program in {'containerd': 'containerd', 'haproxy': '/usr/sbin/haproxy', 'iptables': '/usr/sbin/iptables'}.items()
    if not salt['cmd.which'](program) %}
  {%- do packages.append(package) %}
{%- endfor %}
{%- if packages %}

kubernetes-packages:
  pkg.installed:
    - pkgs: {{ packages | json }}
    - failhard: true
{%- endif %}

{%- if is_control_plane and binaries != '/usr/local/bin' %}

kubectl-link:
  file.symlink:
    - name: /usr/local/bin/kubectl
    - target: {{ binaries }}/kubectl
    - onlyif: test -x {{ binaries }}/kubectl && { test -L /usr/local/bin/kubectl || ! test -e /usr/local/bin/kubectl; }
{%- endif %}

{%- endif %}
