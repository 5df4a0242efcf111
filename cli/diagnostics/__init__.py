"""`gossip doctor` and the security audit."""
