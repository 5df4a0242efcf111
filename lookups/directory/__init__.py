"""Directories, in which gossips and bridges are advertised."""
