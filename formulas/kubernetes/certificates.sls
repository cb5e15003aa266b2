{%- from 'kubernetes/map.jinja' import kubernetes, is_node, is_control_plane, pki, api_service_address, listed with context %}
{%- if is_node %}
{%- from 'kubernetes/fleet.jinja' import admin, address with context %}

{#- A key that stays here, and a certificate for it. A worker's is signed on a control plane host. #}
{%- macro certificate(name, subject, purposes, names=[], authority='authority') %}
{{ name }}-key:
  x509.private_key_managed:
    - name: {{ pki }}/{{ name }}.key
    - algo: ec
    - require:
      - file: kubernetes-pki

{{ name }}-certificate:
  x509.certificate_managed:
    - name: {{ pki }}/{{ name }}.crt
    - private_key: {{ pki }}/{{ name }}.key
    - signing_private_key: {{ pki }}/{{ authority }}.key
    - signing_cert: {{ pki }}/{{ authority }}.crt
    - append_certs: {{ pki }}/{{ authority }}.crt
    {%- if not is_control_plane %}
    - ca_server: {{ admin | json }}
    {%- endif %}
    {%- for field, value in subject.items() %}
    - {{ field }}: {{ value | json }}
    {%- endfor %}
    - subjectAltName: {{ (['DNS:' ~ grains.id] + names) | unique | list | json }}
    - keyUsage: digitalSignature
    - extendedKeyUsage: {{ purposes }}
    - days_valid: {{ kubernetes.certificates.days_valid | json }}
    - days_remaining: {{ kubernetes.certificates.days_remaining | json }}
    - mode: '0644'
    - require:
      - x509: {{ name }}-key
      - kubernetes-{{ authority }}
{%- endmacro %}

{#- `ports` has the contexts, the first of which is the current one. #}
{%- macro kubeconfig(name, ports) %}
{{ name }}-kubeconfig:
  file.serialize:
    - name: /etc/kubernetes/{{ name }}.conf
    - mode: '0600'
    - dataset:
        apiVersion: v1
        kind: Config
        current-context: {{ ports | list | first }}
        users:
          - name: {{ name }}
            user: {client-certificate: {{ pki }}/{{ name }}.crt, client-key: {{ pki }}/{{ name }}.key}
        clusters:
          {%- for context, port in ports.items() %}
          - name: {{ context }}
            cluster: {server: 'https://127.0.0.1:{{ port }}', certificate-authority: {{ pki }}/ca.crt}
          {%- endfor %}
        contexts:
          {%- for context in ports %}
          - name: {{ context }}
            context: {cluster: {{ context }}, user: {{ name }}}
          {%- endfor %}
    - require:
      - x509: {{ name }}-certificate
{%- endmacro %}

include:
  - kubernetes.prepared

kubernetes-pki:
  file.directory:
    - name: {{ pki }}
    - mode: '0755'
    - require:
      - file: kubernetes-mark

{%- if is_control_plane %}

{#- The front proxy has a root of its own, as whoever it certifies may speak for any user. #}
{%- for prefix, name in [('', 'kubernetes'), ('front-proxy-', 'kubernetes front proxy')] %}

kubernetes-{{ prefix }}authority-key:
  x509.private_key_managed:
    - name: {{ pki }}/{{ prefix }}authority.key
    - algo: ec
    - require:
      - file: kubernetes-pki

kubernetes-{{ prefix }}authority:
  x509.authority_managed:
    - name: {{ pki }}/{{ prefix }}authority.crt
    - private_key: {{ pki }}/{{ prefix }}authority.key
    - root: {{ pki }}/{{ prefix }}ca.crt
    - hosts: {{ kubernetes.control_plane | json }}
    - CN: {{ name }}
    - rollout: {group: kubernetes-authority, batch: 1, max_fail: {{ kubernetes.control_plane | length }}}
    - require:
      - x509: kubernetes-{{ prefix }}authority-key
{%- endfor %}

{%- set api_names = ['IP:' ~ address, 'IP:127.0.0.1', 'IP:' ~ api_service_address, 'DNS:localhost', 'DNS:kubernetes',
  'DNS:kubernetes.default', 'DNS:kubernetes.default.svc', 'DNS:kubernetes.default.svc.' ~ kubernetes.domain] %}
{%- for name in kubernetes.api_names %}
  {%- do api_names.append(('IP:' if name | is_ip else 'DNS:') ~ name) %}
{%- endfor %}
{{ certificate('kube-apiserver', {'CN': 'kube-apiserver'}, 'serverAuth', api_names) }}
{{ certificate('kubelet-client', {'CN': 'kube-apiserver-kubelet-client'}, 'clientAuth') }}
{{ certificate('front-proxy-client', {'CN': 'front-proxy-client'}, 'clientAuth', authority='front-proxy-authority') }}

{{ certificate('admin', {'CN': 'admin@' ~ grains.id, 'O': 'system:masters'}, 'clientAuth') }}
{{ kubeconfig('admin', {'cluster': 6444, 'local': 6443}) }}

{#- These two may not be newer than their API server, so they use the one that is upgraded just before them. #}
{%- for program in ['kube-controller-manager', 'kube-scheduler'] %}
{{ certificate(program, {'CN': 'system:' ~ program}, 'serverAuth, clientAuth', ['IP:127.0.0.1']) }}
{{ kubeconfig(program, {'local': 6443}) }}
{%- endfor %}

{%- else %}

# A worker keeps the root that it first had, so that no slip in the pillar moves it to another cluster.
kubernetes-root:
  file.managed:
    - name: {{ pki }}/ca.crt
    - source: host://{{ admin }}{{ pki }}/ca.crt
    - replace: false
    - mode: '0644'
    - require:
      - file: kubernetes-pki
      - x509: kubernetes-authority
        hosts: {{ listed([admin]) }}

kubernetes-authority:
  file.managed:
    - name: {{ pki }}/authority.crt
    - source: host://{{ admin }}{{ pki }}/authority.crt
    - mode: '0644'
    - check_cmd: >-
        sh -c 'tail -c "$(wc -c <"$0")" "$1" | cmp -s - "$0" ||
        { echo "this host trusts the root of another cluster, in $0"; exit 1; }' {{ pki }}/ca.crt
    - require:
      - file: kubernetes-root

{%- endif %}

{{ certificate('kubelet', {'CN': 'system:node:' ~ grains.id, 'O': 'system:nodes'}, 'serverAuth, clientAuth', ['IP:' ~ address]) }}
{{ kubeconfig('kubelet', {'cluster': 6444}) }}
{{ certificate('kube-proxy', {'CN': 'system:kube-proxy'}, 'clientAuth') }}
{{ kubeconfig('kube-proxy', {'cluster': 6444}) }}

{%- endif %}
