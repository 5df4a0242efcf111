"""What the guard tells an agent. It names files and local agents, and no peer's words."""

lazy import shlex
lazy from collections.abc import Iterable

from gossip.protocol import text
lazy from gossip.protocol.edits.ledger import Loss
lazy from gossip.protocol.edits.overlap import Overlap

_NAMED, _WIDTH = 8, 120


def files(paths: Iterable[str]) -> str:
    """Quoted as a shell would, so that a file's name cannot pass for our words."""
    every = sorted(set(paths))
    named = ", ".join(shlex.quote(text.line(path, _WIDTH)) for path in every[:_NAMED])
    return named + (f" and {len(every) - _NAMED} more" if len(every) > _NAMED else "")


def to_author(loss: Loss) -> str:
    return (
        f"Your uncommitted edits to {files(edit.path for edit in loss.edits)} have been removed. "
        f"Unless that was meant, {_remedy(loss)}"
    )


def to_remover(loss: Loss) -> str:
    return (
        f"Your last command seems to have removed {loss.who}'s uncommitted edits to "
        f"{files(edit.path for edit in loss.edits)}. Unless that was meant, {_remedy(loss)}"
    )


def _remedy(loss: Loss) -> str:
    if any(edit.snapshot for edit in loss.edits):
        return f"bring them back with `gossip edits restore {loss.id}`."
    return "they must be made again, since they were too large to keep."


def of_overlaps(found: Iterable[Overlap]) -> list[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for overlap in found:
        groups.setdefault(_words(overlap), []).append(overlap.path)
    return [f"{who} is also changing {files(paths)} {how}" for (who, how), paths in groups.items()]


def _words(overlap: Overlap) -> tuple[str, str]:
    if overlap.is_same_checkout:
        return overlap.who, "in this checkout, so a commit of yours would take its edits too."
    who = overlap.who if overlap.is_local else f"The agent with the key {overlap.who[:8]}"
    where = "in another checkout" if overlap.is_local else "on another machine"
    would = "would" if overlap.is_sure else "would probably"
    outcome = "conflict, so agree on who goes first" if overlap.conflicts else "merge cleanly"
    return who, f"{where}. Your changes {would} {outcome}."
