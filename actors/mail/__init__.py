"""A member's inbox, and how its events are shown."""
