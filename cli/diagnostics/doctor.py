"""What `gossip doctor` checks. Each check does the thing itself, and names the fix if it fails."""

import os
import platform
import shlex
import shutil
import socket
import sqlite3
import ssl
import subprocess
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from gossip.cli.context import Context
from gossip.cli.diagnostics import harness_checks, network_checks
from gossip.cli.diagnostics.checks import Check
from gossip.protocol import text
from gossip.protocol.control.answers.status import ActorStatus
from gossip.protocol.control.operations.lookups import CheckRelays
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.control.wire import LOG, VERSION
from gossip.protocol.errors import Lost, Refusal, Unresponsive
lazy from gossip.actors.scopes.config import Config
lazy from gossip.cli.host.tree import TREE

_SQLITE = (3, 35)  # the first with RETURNING
_FREE_SPACE = 100 << 20
_PATIENCE = 20
_REINSTALL = "reinstall gossip, with `uv tool install --force` or `pipx install --force`"
_OTHER_PYTHON = "reinstall gossip on a newer Python, as `uv tool install --managed-python` does"


def examine(context: Context, network: bool) -> Iterator[Check]:
    yield from _install()
    if context.permissions.may_run_commands:  # a sandboxed agent may have written what is on PATH
        yield _command()
    yield from harness_checks.checks(context.permissions.may_run_commands)
    yield from _home(context.client.home)
    yield from (health := list(_supervisor(context)))
    yield _loopback()
    if all(check.ok for check in health):  # the supervisor runs the rest
        yield from network_checks.paths(context)
        if network:
            yield from network_checks.checks(context)
            yield from (Check(**found) for found in context.call(CheckRelays())["checks"])


def _install() -> Iterator[Check]:
    able = ssl.HAS_TLSv1_3 and hasattr(ssl.SSLContext, "keylog_filename")
    yield Check(
        "python",
        able and sqlite3.sqlite_version_info >= _SQLITE,
        f"{platform.python_version()}, {ssl.OPENSSL_VERSION}, SQLite {sqlite3.sqlite_version}",
        f"gossip needs TLS 1.3 and SQLite 3.35: {_OTHER_PYTHON}",
    )
    try:
        import_module("gossip.cli.mcp.server")
        import_module("gossip.cli.host.supervisor")
    except ImportError as error:
        yield Check("packages", False, str(error), _REINSTALL)
    else:
        yield Check("packages", True, "the supervisor's and the MCP server's all load")


def _command() -> Check:
    """Skills run `gossip` by its bare name."""
    fix = (
        "put this install's folder first on PATH, as `uv tool update-shell` or `pipx ensurepath` do"
    )
    if not (found := shutil.which("gossip")):
        return Check("command", False, "`gossip` is not on PATH", fix)
    try:
        said = subprocess.run(
            [found, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return Check("command", False, f"{found} does not run: {error}", fix)
    if said.decode(errors="replace").strip() != f"gossip {VERSION}":
        return Check("command", False, f"{found} is not gossip {VERSION}", fix)
    return Check("command", True, f"gossip {VERSION} at {found}")


def _home(path: str) -> Iterator[Check]:
    if not os.path.isdir(path):
        return  # starting the supervisor makes it, or says why not
    if os.stat(path).st_mode & 0o077:
        yield Check(
            "home", False, f"other users can enter {path}", f"chmod 700 {shlex.quote(path)}"
        )
    else:
        free = shutil.disk_usage(path).free
        fix = "free some space: on a full disk, gossip takes no mail"
        yield Check("home", free >= _FREE_SPACE, f"{path}, with {text.size(free)} free", fix)
    if (config := Path(path, "config.toml")).exists():
        yield _config(config)


def _config(path: Path) -> Check:
    """A running supervisor has not seen edits made since it started."""
    try:
        Config(path, TREE.settings)
    except (Refusal, OSError, ImportError) as error:
        return Check("config", False, str(error), "correct the file, then run `gossip stop`")
    return Check("config", True, str(path))


def _supervisor(context: Context) -> Iterator[Check]:
    client = context.client
    log, client.timeout = os.path.join(client.home, LOG), _PATIENCE
    try:
        status = client.call(GetStatus())
    except Lost, Unresponsive:
        fix = f"end the process that runs gossip.cli.host.detached; see {log}"
        yield Check("supervisor", False, "it does not answer", fix)
        return
    except Refusal as error:
        cause, _, fix = str(error).partition("; ")
        yield Check("supervisor", False, cause, fix or "correct that, then run this again")
        return
    yield Check(
        "supervisor",
        status["version"] == VERSION,
        f"{status['version']}, pid {status['pid']}, "
        f"in {text.counted(len(status['gossips']), 'gossip')}",
        f"this MCP server is {VERSION}, and older: restart the session"
        if not context.permissions.may_run_commands
        else f"this command is {VERSION}, and older: upgrade it",
    )
    actors = list(_flattened(status["actors"]))
    troubled = sorted({a["name"] for a in actors if a["restarts"] or not a["running"]})
    yield Check(
        "actors",
        all(actor["running"] for actor in actors),
        f"down or restarted: {', '.join(troubled[:12])}" if troubled else f"{len(actors)} running",
        f"see {log} for the cause; `gossip stop` gives a fresh start, and loses nothing",
    )


def _flattened(actors: list[ActorStatus]) -> Iterator[ActorStatus]:
    for actor in actors:
        yield actor
        yield from _flattened(actor["children"])


def _loopback() -> Check:
    """Supervisors on one machine meet over UDP."""
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.settimeout(2)
            sock.bind(("127.0.0.1", 0))
            sock.sendto(b"gossip", sock.getsockname())
            sock.recv(16)
    except OSError as error:
        fix = "in a sandbox, use gossip's MCP tools; otherwise allow UDP on 127.0.0.1"
        return Check("loopback", False, f"UDP fails: {error.strerror or error}", fix)
    return Check("loopback", True, "UDP works")
