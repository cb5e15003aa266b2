tier: ignored
