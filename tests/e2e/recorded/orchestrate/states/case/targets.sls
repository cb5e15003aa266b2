{% from 'stages.jinja' import stage, command with context %}
{{ stage('list', ['web1', 'db1']) }}
    - tgt_type: list
{{ stage('commas', 'web2,db1') }}
    - tgt_type: list
{{ stage('grain', 'id:web*') }}
    - tgt_type: grain
{{ stage('pcre', 'web[2-9]') }}
    - tgt_type: pcre
{{ stage('compound', 'G@id:web* and not web1') }}
    - tgt_type: compound
{{ stage('pillar', 'tier:data') }}
    - tgt_type: pillar
