"""Calling the supervisor from another process. Nothing else opens the control socket."""
