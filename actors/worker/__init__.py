"""A headless worker: it takes tasks from the supervisor, and has a driver do each turn."""
