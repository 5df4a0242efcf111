"""What a client and its supervisor agree on. Every command loads some of this."""
