"""What a client can ask. Each is handled in the file of the same name in `actors/operations/`.

Those in `lookups.py` and `bridge.py` are handled in `lookups/operations/`.
"""
