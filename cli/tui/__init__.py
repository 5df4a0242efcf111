"""The live screen behind `gossip run`, `gossip top` and `gossip demo`."""
