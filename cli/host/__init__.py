"""Being a supervisor or a relay, and keeping one running."""
