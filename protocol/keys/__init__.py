"""Identities, a gossip's hash and secret, invites, contacts, trust and signed records."""
