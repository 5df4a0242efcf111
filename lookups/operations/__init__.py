"""The handlers of those operations that need a lookup."""
