"""A2A over HTTP, in the caller's own process: the endpoint, and the ends of a bridge."""
