{% for name, keys in pillar.admins.items() %}
admin-{{ name }}:
  user.present:
    - name: {{ name }}
    - shell: /bin/bash
    - groups: [sudo]
  ssh_auth.present:
    - user: {{ name }}
    - names: {{ keys | json }}
    - require:
      - user: admin-{{ name }}
{% endfor %}
