"""Runs the iterations for a request: config, jobs, processes, baselines and repositories."""
