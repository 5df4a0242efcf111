"""A2A's operations, on the same tasks and logs that the commands use."""
