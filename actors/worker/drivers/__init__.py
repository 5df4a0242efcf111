"""Whatever can do a turn of a task: a command, a harness, an A2A agent or a function."""
