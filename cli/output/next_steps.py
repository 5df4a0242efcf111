"""A command that gossip suggests must act as the same identity, in the same gossip."""

import re
import shlex

from gossip.protocol import pasted

# The first words of those that depend on who runs them, and of those that depend on where too.
IN_A_GOSSIP = frozenset(
    {
        *("ask", "board", "broadcast", "expel", "history", "inbox", "invite", "leave", "meta"),
        *("msg", "orchestrate", "owners", "peers", "post", "review", "runs", "show", "state"),
        *("task", "relay move", "relay list", "skill install", "insight"),
    }
)
AS_AN_IDENTITY = frozenset({"brain", "contact", "create", "grant", "join", "registry", "trust"})
_LONGEST_NAME, _HASH_SHOWN = 64, 12
# One that follows "have them run" or the like is for someone else to type.
_SUGGESTED = re.compile(r"((?:them|owner to|it can|others) run |from )?`gossip ([^`]+)`")


def keeping(words: str, name: str, gossip: str) -> str:
    """Add `--as` and `--in` to each command in backticks. What follows a margin is a peer's."""
    if len(gossip) > _LONGEST_NAME:  # a whole hash is a secret, and its start is enough
        gossip = pasted.unwrap(gossip)[:_HASH_SHOWN]

    def complete(found: re.Match[str]) -> str:
        given = found[2].split()
        starts = {" ".join(given[:length]) for length in (1, 2)}
        if found[1] or not starts & (IN_A_GOSSIP | AS_AN_IDENTITY) or "--as" in given:
            return found[0]
        options = ["--as", name] * bool(name)
        options += ["--in", gossip] * bool(gossip and starts & IN_A_GOSSIP and "--in" not in given)
        return f"`gossip {found[2]} {shlex.join(options)}`" if options else found[0]

    lines = (line.partition("| ") for line in words.split("\n"))
    return "\n".join(_SUGGESTED.sub(complete, ours) + bar + theirs for ours, bar, theirs in lines)
