"""The guard's work in a hook's process: reading commands, looking at checkouts, and snapshots."""
