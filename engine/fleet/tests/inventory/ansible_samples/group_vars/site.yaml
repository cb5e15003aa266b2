order: site
tier: the file of site
