work:
  cmd.run:
    - name: echo {{ pillar.stage }} {{ grains.id }} work-of-{{ saltenv }} >>{{ grains.log }}
