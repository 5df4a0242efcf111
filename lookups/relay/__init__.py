"""Relays: the lookup that uses them, and the server that `gossip relay serve` runs."""
