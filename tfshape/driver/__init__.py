"""Runs the passes for a request: config, jobs, processes, baselines and repositories."""
