"""Where the supervisor's actors live, and the settings and news that they share."""
