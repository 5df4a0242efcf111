"""A handler for each operation, in a file named as in `protocol/control/operations/`."""
