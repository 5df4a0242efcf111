"""What a command can tell of who is running it. The supervisor decides the rest."""

import os
lazy import pwd
lazy from collections.abc import Mapping

from gossip.actors.client.checkouts import Checkout
from gossip.protocol.control.caller import Caller, Origin

ARGUMENT = "_session"  # in opencode 1, our plugin adds this to the arguments of our MCP tools
HOOKS = "GOSSIP_HOOKS"

# What each harness sets in its shell. This is not in the adapters, which every command would then
# have to import.
_IDS = frozendict(
    {
        "claude": "CLAUDE_CODE_SESSION_ID",
        "codex": "CODEX_THREAD_ID",
        "pi": "PI_SESSION_ID",
        "opencode": "OPENCODE_SESSION_ID",
        "copilot": "COPILOT_AGENT_SESSION_ID",
        "antigravity": "ANTIGRAVITY_CONVERSATION_ID",
    }
)
# Of these, only their hooks know the id.
_SIGNS = frozendict({"gemini": "GEMINI_CLI", "cursor": "CURSOR_AGENT"})
_OUTER = {*_IDS.values(), *_SIGNS.values(), "GOSSIP_AS", "GOSSIP_IN", "CLAUDECODE", "CLAUDE_PID"}


def of_shell(name: str | None, gossip: str | None) -> Caller:
    """For a command in a shell, or a script."""
    sessions = {harness: id for harness, key in _IDS.items() if (id := os.environ.get(key))}
    sessions |= {harness: "" for harness, key in _SIGNS.items() if os.environ.get(key)}
    return _caller(name, gossip, sessions)


def of_tool(
    client: str, meta: Mapping[str, object], argument: object, name: str | None, gossip: str | None
) -> Caller:
    """The same for one call of an MCP tool, from the client's name and the call's `_meta`.

    The server outlives sessions, so an id in its environment may be stale, and is never used.
    """
    harness = harness_of(client)
    ids = {"codex": meta.get("threadId"), "opencode": argument or meta.get("ai.opencode/sessionID")}
    id = ids.get(harness)
    return _caller(name, gossip, {harness: str(id or "")} if harness else {})


def harness_of(client: str) -> str:
    """From the name that an MCP client gives. It is empty for a client that is none of them."""
    words = "".join(c if c.isalpha() else " " for c in client.lower()).split()
    return next((word for word in words if word in _IDS or word in _SIGNS), "")


def outside(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a harness that gossip runs: part of no session, and deaf to mail."""
    return {key: value for key, value in environment.items() if key not in _OUTER} | {HOOKS: "off"}


def folder_of(path: str) -> str:
    """The checkout that holds a path, or else the path: where a session is said to be."""
    checkout = Checkout.of(path)
    return _as_text(checkout.path if checkout else os.path.realpath(path))


def _caller(name: str | None, gossip: str | None, sessions: dict[str, str]) -> Caller:
    try:
        here = os.getcwd()
    except OSError:  # it has been deleted
        here = "/"
    name = name or os.environ.get("GOSSIP_AS", "")
    gossip = gossip or os.environ.get("GOSSIP_IN", "")
    origin = (
        Origin(sessions=sessions, pid=os.getppid(), folder=folder_of(here)) if sessions else None
    )
    checkout = None if name or origin else Checkout.of(here)
    project = _as_text(checkout.repository.removesuffix("/.git")) if checkout else ""
    return Caller(
        name=name,
        gossip=gossip,
        user="" if name else _user(),
        folder=_as_text(here),
        project=project,
        origin=origin,
    )


def _as_text(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _user() -> str:
    try:
        return os.environ.get("USER") or os.environ.get("LOGNAME") or pwd.getpwuid(os.getuid())[0]
    except KeyError:
        return "user"
