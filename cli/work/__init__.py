"""What runs in the caller's own process: workers, checks, planners and git."""
