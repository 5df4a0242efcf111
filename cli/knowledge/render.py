"""Signed records in words."""

import time

from gossip.protocol import text
lazy from gossip.protocol.control.answers.insights import InsightView
lazy from gossip.protocol.control.answers.signing import Signer


def day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds))


def signer(view: Signer) -> str:
    return f"{view['from']} ({view['fingerprint']}{'' if view['trusted'] else ', not trusted'})"


def untrusted(what: str, view: Signer) -> str:
    return (
        f"untrusted: {what} is signed by {view['fingerprint']}, which calls itself {view['from']}; "
        f"if the user trusts that key, run `gossip trust add {view['fingerprint']}`"
    )


def insight(view: InsightView) -> str:
    shared = f", shared in {', '.join(view['shared'])}" if view["shared"] else ""
    by = "you" if view["mine"] else signer(view)
    return text.lines(
        f"insight {view['id']} on {view['topic']} by {by}, until {day(view['lapses'])}{shared}",
        text.quote(view["text"]),
    )
