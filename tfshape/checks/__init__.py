"""Findings that need the whole graph, and the settings that select them."""
