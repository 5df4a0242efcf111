"""The activity log, and the insights that a member shares."""
