"""Tasks, plans, the scheduler, runs and reviews."""
