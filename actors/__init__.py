"""One actor per concern. Each drives a piece of `gossip.protocol`."""
