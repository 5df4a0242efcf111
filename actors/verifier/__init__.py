"""The part of a run that the supervisor may not do: checks, git, the planner and spawning."""
