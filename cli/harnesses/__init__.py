"""Coding harnesses. They change monthly, so each one's facts are in one adapter."""

lazy from gossip.cli.harnesses.adapter import Adapter

NAMES = ("claude", "codex", "gemini", "pi", "opencode", "cursor", "copilot", "antigravity")


def load(name: str) -> Adapter:
    """A hook imports its own adapter and no other."""
    found: Adapter = __import__(f"{__name__}.adapters.{name}", fromlist=["ADAPTER"]).ADAPTER
    return found
