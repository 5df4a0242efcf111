"""Writing, exchanging, receipting and expiring the logs of a gossip's members."""
