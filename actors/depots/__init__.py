"""Members keep sealed mail for each other, so that two need never be online together."""
