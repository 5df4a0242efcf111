"""Which nodes link to which, directories' listings, and the relay's messages."""
