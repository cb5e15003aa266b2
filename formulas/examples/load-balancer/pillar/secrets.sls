# README.md says how to put `stats_password` here.
