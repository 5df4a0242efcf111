"""Where a supervisor keeps its state, and how to reach its socket."""

import _socket as socket  # `socket` adds only enums, which take every command 2 ms to build
import os
import sys

from gossip.protocol.control.wire import MAX_SOCKET_PATH, SOCKET
from gossip.protocol.errors import Refusal


def default_home() -> str:
    if chosen := os.environ.get("GOSSIP_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/gossip")
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):  # as its specification says; the home must not follow `cd`
        state = os.path.expanduser("~/.local/state")
    return os.path.join(state, "gossip")


def cache_folder() -> str:
    """For workspaces. All of a user's homes share it."""
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Caches/gossip")
    cache = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(cache if os.path.isabs(cache) else os.path.expanduser("~/.cache"), "gossip")


def connect(home: str) -> socket.socket | None:
    """A connection to the home's supervisor, or None if none is listening."""
    path, sock = os.path.join(home, SOCKET), None
    try:
        sock = socket.socket(socket.AF_UNIX)
        if len(os.fsencode(path)) > MAX_SOCKET_PATH:
            path = os.readlink(path)
            if os.lstat(os.path.dirname(path)).st_uid != os.stat(home).st_uid:
                raise FileNotFoundError  # ours was cleaned away, and another user took its name
        sock.connect(path)
    except OSError as error:
        if sock:
            sock.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            return None
        # A sandbox's refusal says nothing about whether a supervisor is alive, so start none.
        hint = "in a sandbox, use gossip's MCP tools; otherwise check GOSSIP_HOME"
        raise Refusal(f"cannot reach the supervisor in {home}: {error.strerror}; {hint}") from None
    return sock


def pid_of(sock: socket.socket) -> int:
    """The process at the other end. It is 0 if that has gone, or is outside our pid namespace."""
    try:
        if sys.platform == "darwin":
            return sock.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
        return int.from_bytes(
            sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], sys.byteorder
        )
    except OSError:
        return 0
