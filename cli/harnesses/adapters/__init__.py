"""One module for each harness, and the scripts that two of them load."""
