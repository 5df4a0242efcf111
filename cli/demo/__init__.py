"""`gossip demo`: a real orchestration, by workers that need no model."""
