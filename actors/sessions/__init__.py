"""Harness sessions: which identity each one is, and waking it."""
