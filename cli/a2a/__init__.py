"""A2A over HTTP, in the caller's own process: the endpoint, the bridge and the runner."""
