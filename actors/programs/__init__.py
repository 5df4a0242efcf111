"""Running other programs in the caller's process: any command, and git."""
