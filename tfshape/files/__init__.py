"""Finds, reads and writes files: on disk, in archives, in pipes and in git."""
