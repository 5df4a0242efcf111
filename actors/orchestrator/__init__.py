"""Running plans. `actor` drives the scheduler, and the other modules serve it."""
