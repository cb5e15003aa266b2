base_port: 2200
root: /srv/app
conf: "{{ root }}/conf"
ports: [80, "{{ base_port }}"]
same_ports: "{{ ports }}"
digits: "{{ '0644' }}"
joined: "{{ base_port }}{{ base_port }}"
chosen: "{% if 'web' in group_names %}{{ ports }}{% else %}none{% endif %}"
nothing: "{{ none }}"
block: |
  root={{ root }}
  {% for port in ports %}
  listen {{ port }}
  {% endfor %}
app: {home: "{{ root }}", logs: "{{ app.home }}/logs"}
mine: "{{ group_names }}"
peers: "{{ groups['web'] | map('extract', hostvars, 'ip') | list }}"
first: "{{ hostvars[groups.web[0]].ansible_host }}"
fallback: "{{ missing.deep['er'] | default(root) }}"
known: "{{ hostvars['db1'].missing.deep is defined }}"
braces: !unsafe "{{ root }}"
all_braces: !unsafe ["{{ a }}", {b: "{% c"}]
copied: "<{{ braces }}>"
raw: "{% raw %}{{ root }}{% endraw %}"
renamed: '{{ inventory_hostname | regex_replace("^([a-z]+)(\d).*", "\2-\1") }}'
number: '{{ inventory_hostname | regex_search("\d") }}'
switch: "{{ 'yes' | bool | ternary(conf | basename, conf | dirname) }}"
merged: "{{ {'a': 1} | combine({'b': root | b64encode}) | dict2items }}"
url: "https://app:{{ token }}@example.org"
token: !vault |
          $ANSIBLE_VAULT;1.2;AES256;prod
          34373338313466396264613331633465613166643135356135376135663430396637613666383165
          6235356637383165643765626532353233356665366237390a343032323766383162306365306638
          38326163653434393233633361353032646530386539656463373863663965393138356366306164
          3661623333613637330a346238303766616134313937346530613064316565323534643030363538
          6633

