"""The walk over calls, branches and loops."""
