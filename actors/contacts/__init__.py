"""Contacts: pairs of identities that talk with no gossip in common."""
