"""Finding members on the local network."""
