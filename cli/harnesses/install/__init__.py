"""`gossip plug` and `gossip unplug`: editing each harness's own settings."""
