pass: "{{ vault_pass }}"
