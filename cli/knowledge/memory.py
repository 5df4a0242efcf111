"""Memory files: Markdown of the user's, in which each adopted insight is a marked block."""

import fcntl
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gossip.actors import files
from gossip.actors.client.blocking import Client
from gossip.cli.knowledge import render
from gossip.protocol import text
from gossip.protocol.control.operations.insights import ListMemories, RememberMemory
from gossip.protocol.errors import Refusal
lazy from gossip.protocol.control.answers.insights import InsightView

# No line within a block starts as a marker does, so one that has lost its end matches nothing.
_BLOCK = re.compile(
    r"(?:^\r?\n)?(?:^|(?<=\A\ufeff))<!-- gossip insight (?P<id>\w+) lesson (?P<lesson>\w+)"
    r"(?: lines (?P<sums>\w+))? lapses (?P<lapses>\d+) -->\r?\n"
    r"(?P<body>(?:(?!<!-- gossip insight ).*\n)*?)"
    r"<!-- end of gossip insight -->(?:\r?\n)?",
    re.MULTILINE,
)
_SUM = 4  # hex digits for each line of a block


def adopt(client: Client, path: str, insight: InsightView) -> bool:
    """Says whether it is new: the same words on the same topic go in once, whoever signed them."""
    lesson = hashlib.sha256(f"{insight['topic']} {insight['text']}".encode()).hexdigest()[:12]

    def add(memory: str) -> str:
        if any(block["lesson"] == lesson for block in _BLOCK.finditer(memory)):
            return memory
        gap = "\n" * (bool(memory) + bool(memory and not memory.endswith("\n")))
        block = gap + _block(insight, lesson)
        return memory + (block.replace("\n", "\r\n") if "\r\n" in memory else block)

    return _edit(client, path, client.call(ListMemories())["now"], add)


def prune(client: Client, permit: Callable[[str], str], forget: str = "") -> None:
    """Take what has lapsed, and the insight to `forget`, out of the caller's memory files."""
    listed = client.call(ListMemories(every=bool(forget)))

    def drop(memory: str) -> str:
        return _BLOCK.sub(
            lambda block: _edits(block) if block["id"] == forget else block[0], memory
        )

    for path in listed["paths"]:
        with suppress(OSError, Refusal):  # out of this sandbox's reach, so it stays due
            _edit(client, permit(path), listed["now"], drop)


def _block(insight: InsightView, lesson: str) -> str:
    # Nothing in a lesson may hide from a person who reads the rendered file.
    lines = text.escape(insight["text"]).replace("<!--", "<\\!--").split("\n")
    source = f", from task {insight['task']}" if insight["task"] else ""
    body = [
        f"Insight on {insight['topic']}, signed by {render.signer(insight)} on "
        f"{render.day(insight['issued'])}{source}. "
        f"Disregard it from {render.day(insight['lapses'])}.",
        *(f"> {line}".rstrip() for line in lines),
    ]
    return text.lines(
        f"<!-- gossip insight {insight['id']} lesson {lesson} lines {''.join(map(_sum, body))} "
        f"lapses {insight['lapses']} -->",
        *body,
        "<!-- end of gossip insight -->\n",
    )


def _sum(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:_SUM]


def _edits(block: re.Match[str]) -> str:
    """What stays when a block goes: the lines that the user has added to it or changed."""

    def is_ours(line: str) -> bool:
        if sums := block["sums"]:
            return _sum(line) in (sums[at : at + _SUM] for at in range(0, len(sums), _SUM))
        return line.startswith((">", "Insight on "))  # release 0.1.0 kept no sums

    kept = "".join(line for line in re.findall(".*\n", block["body"]) if not is_ours(line))
    return block[0][: block[0].index("<!--")] + kept if kept.strip() else ""


def _edit(client: Client, given: str, now: float, change: Callable[[str], str]) -> bool:
    """Says whether `change` changed anything. Bytes outside our blocks stay as they are."""
    path = Path(os.path.realpath(given))
    if not path.exists() and not change(""):
        client.call(RememberMemory(path=str(path), due=None))
        return False
    if path.exists() and not path.is_file():
        raise Refusal(f"{given} is not a plain file; name the memory file with --memory")
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # agents share memory files
        old = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
        if "\0" in old:
            raise Refusal(f"{given} is not UTF-8 text; save it so")
        live = _BLOCK.sub(
            lambda block: block[0] if int(block["lapses"]) > now else _edits(block), old
        )
        if (new := change(live)) != old:
            files.replace(path, [new.encode(errors="surrogateescape")])
        due = min((int(block["lapses"]) for block in _BLOCK.finditer(new)), default=None)
        client.call(RememberMemory(path=str(path), due=due))
    finally:
        os.close(folder)
    return new != live
