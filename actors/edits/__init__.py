"""What the supervisor knows of uncommitted edits. Hooks look at the files, and report."""
