"""The documents, the board and the Agent Cards that a gossip's members share."""
