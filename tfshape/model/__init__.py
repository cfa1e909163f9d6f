"""The IR: graphs with resolved ops and edges, their functions and their signatures."""
