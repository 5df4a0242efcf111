"""The documents and the board that all members share."""
