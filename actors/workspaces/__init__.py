"""Workspaces: the repository at a commit of a run, as the tools of its user see it."""
