"""One `SKILL.md` for each skill. An editable install finds them only in a regular package."""
