"""Asking a harness for its version, which workers and `gossip doctor` both go by."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio

from gossip.actors.client import caller
from gossip.actors.programs import process
from gossip.protocol.errors import Refusal

_PATIENCE = 60.0


async def ask(harness: str, program: Sequence[str], known: Sequence[int]) -> str:
    """Such as "1.19.6", or empty if it does not say."""
    said = b""
    with trio.move_on_after(_PATIENCE):
        argv, environment = [*program, "--version"], caller.outside(os.environ)
        said = (await process.run(argv, b"", Path("/"), environment, lambda _: None)).output
    return _if_known(harness, said, known)


def of_package(harness: str, program: str, known: Sequence[int]) -> str:
    """That of the npm package whose script this is, if any. Gemini CLI takes seconds to say it."""
    script, said = Path(program).resolve(), b""
    for folder in script.parents[:3] if script.suffix == ".js" else ():
        with suppress(OSError, ValueError, LookupError, TypeError):
            package = json.loads((folder / "package.json").read_bytes())
            if folder / package["bin"][harness] == script:
                said = str(package["version"]).encode()
    return _if_known(harness, said, known)


def _if_known(harness: str, said: bytes, known: Sequence[int]) -> str:
    """Any other is refused: its events may have the same names, and mean something else."""
    found = re.search(rb"(\d{1,6})\.\d+\.\d+", said)
    if found and int(found[1]) not in known:
        raise Refusal(
            f"{harness} {found[0].decode()} is not supported: gossip drives version "
            f"{' or '.join(f'{major}.x' for major in known)}; install that, or upgrade gossip"
        )
    return found[0].decode() if found else ""
