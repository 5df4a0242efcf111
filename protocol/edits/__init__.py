"""Uncommitted edits: whose they are, when they are lost, and where they overlap."""
