"""What each feature adds to a supervisor: a module here has operations, and a `FEATURE`."""
