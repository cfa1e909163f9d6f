"""XLA, collectives and TPUs."""
