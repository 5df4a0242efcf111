"""Running a program where it can reach only what its work needs."""
