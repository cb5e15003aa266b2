tier: data
