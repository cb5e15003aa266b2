{%- from 'etcd/map.jinja' import etcd, is_member, address, rollout with context %}
{%- if is_member and etcd.tls %}

include:
  - etcd.installed

etcd-authority-key:
  x509.private_key_managed:
    - name: /etc/etcd/pki/authority.key
    - algo: ec
    - makedirs: true

etcd-authority:
  x509.authority_managed:
    - name: /etc/etcd/pki/authority.crt
    - private_key: /etc/etcd/pki/authority.key
    - root: /etc/etcd/pki/ca.crt
    - hosts: {{ etcd.members | json }}
    - CN: etcd
    - timeout: {{ etcd.timeout | json }}
    {{ rollout('etcd-authority') }}
    - require:
      - x509: etcd-authority-key

etcd-key:
  x509.private_key_managed:
    - name: /etc/etcd/pki/member.key
    - algo: ec
    - user: etcd
    - require:
      - user: etcd-user
      - x509: etcd-authority-key

# etcd reads this anew for each connection, so a renewal needs no restart.
etcd-certificate:
  x509.certificate_managed:
    - name: /etc/etcd/pki/member.crt
    - private_key: /etc/etcd/pki/member.key
    - signing_private_key: /etc/etcd/pki/authority.key
    - signing_cert: /etc/etcd/pki/authority.crt
    - append_certs: /etc/etcd/pki/authority.crt
    - CN: {{ grains.id | json }}
    - subjectAltName:
      - IP: {{ address | json }}
      - IP: 127.0.0.1
      - DNS: localhost
      {%- if grains.id | regex_match('([A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?(\\.|$))+$') %}
      - DNS: {{ grains.id | json }}
      {%- endif %}
    - keyUsage: digitalSignature
    - extendedKeyUsage: serverAuth, clientAuth
    - days_valid: 730
    - days_remaining: 365
    - mode: '0644'
    - require:
      - x509: etcd-authority
      - x509: etcd-key

{%- endif %}
