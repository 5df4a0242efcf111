"""The actor runtime: mailboxes, actors and supervisors. It knows nothing of gossip."""
