order: first
kept: 1
