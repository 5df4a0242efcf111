"""Reading a failure for signs that the sandbox caused it, to name the option that helps.

A peer may read these, so none depends on whether a file exists outside.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from gossip.actors.confinement.hosts import Endpoint
from gossip.actors.confinement.view import View, is_within

_SHOWN = 3
_MISSING = re.compile(r"(?i)no such|not found|ENOENT|not exist|cannot (open|find)|not permitted")
_PATH = re.compile(r"(?<![\w.:/])/[\w.@+-]+(?:/[\w.@+-]+)+")
_UNREACHABLE = re.compile(r"(?i)connection refused|ECONNREFUSED|(couldn't|failed to) connect")
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1|::1\]?)[:/]|(?i:port)[ =])(\d{2,5})\b")
_NO_NAMES = re.compile(r"(?i)name resolution|EAI_AGAIN|could not resolve|network is unreachable")


def find(
    said: str, view: View, refused: Sequence[Endpoint], withheld: Collection[str]
) -> Iterator[str]:
    if refused:
        hosts = [str(endpoint).removesuffix(":443") for endpoint in refused]
        yield f"The sandbox refused {', '.join(hosts)}. {_allow('--net', hosts)}"
    if failures := "\n".join(filter(_UNREACHABLE.search, said.splitlines())):
        ports = [f"localhost:{port}" for port in _PORT.findall(failures)] or ["localhost:PORT"]
        yield f"The sandbox keeps this machine's servers out of reach. {_allow('--net', ports)}"
    if _NO_NAMES.search(said):
        yield "The sandbox has a network only through HTTPS_PROXY. For more, pass --unconfined."
    lines = filter(_MISSING.search, said.splitlines())
    named = (Path(path) for line in lines for path in _PATH.findall(line))
    if paths := [str(path) for path in named if _is_outside(path, view)]:
        yield f"The sandbox shows no files but its own. {_allow('--read', paths)}"
    if "Read-only file system" in said or "EROFS" in said:
        yield "The sandbox allows writing only in the workspace. For more, pass --unconfined."
    if names := [name for name in re.findall(r"\b[A-Z][A-Z\d_]{3,}\b", said) if name in withheld]:
        yield f"The sandbox withholds most variables. {_allow('--env', names)}"


def _is_outside(path: Path, view: View) -> bool:
    is_own = is_within(path, [Path("/dev"), Path("/proc"), view.private, *view.hidden, *view.links])
    return not is_own and not view.shows(path)


def _allow(option: str, values: Sequence[str]) -> str:
    words = [f"{option} {shlex.quote(value)}" for value in dict.fromkeys(values)]
    return f"If that is the cause, its owner can pass {' '.join(words[:_SHOWN])}."
