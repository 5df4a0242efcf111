"""What gossip knows of running each harness unattended: one adapter in each file."""
