"""What the supervisor answers. These are also the fields of `--json` and of the Python API.

Importing any of these imports `typing`, so operations and commands name them only lazily.
"""
