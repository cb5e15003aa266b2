"""Runs a tree's Python plug-ins. It needs Python 3.6, and its standard library alone."""
