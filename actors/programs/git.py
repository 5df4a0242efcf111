"""Running git. Every call has the same safeguards: no hooks, no prompts, no caller's repository."""

import os
import subprocess
lazy from collections.abc import Mapping, Sequence
lazy from pathlib import Path

from gossip.protocol.errors import Refusal

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=0",
    "protocol.ext.allow=never",
)
# GIT_DIR and its like, as a hook has them, would point every command at the caller's tree.
_KEPT = ("GIT_CONFIG", "GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_PROXY", "GIT_HTTP", "GIT_CEILING")


class GitFailed(Refusal):
    pass


def git(
    folder: Path | str,
    *words: str,
    stdin: bytes = b"",
    env: Mapping[str, str] = frozendict(),
    timeout: float | None = None,
    settings: Sequence[str] = (),
    allowed: Sequence[int] = (),
) -> bytes:
    """`allowed` are the exit statuses that are answers, if git complains of nothing."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", *options, "-C", folder, *words],
            input=stdin,
            capture_output=True,
            env={**kept, "GIT_TERMINAL_PROMPT": "0", **env},
            timeout=timeout,
        )
    except FileNotFoundError:
        raise Refusal("this needs git on PATH; install it") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {words[0]} took over {timeout:g} s") from None
    if done.returncode and not (done.returncode in allowed and (done.stdout or not done.stderr)):
        raise GitFailed(f"git {words[0]}: {done.stderr.decode(errors='replace').strip()[-2000:]}")
    return done.stdout


def word(
    folder: Path | str, *words: str, stdin: bytes = b"", env: Mapping[str, str] = frozendict()
) -> str:
    """The one line that a command prints."""
    return os.fsdecode(git(folder, *words, stdin=stdin, env=env)).removesuffix("\n")


def repository_of(folder: Path | str) -> str:
    """The `.git` that all the worktrees of a folder's repository share."""
    return word(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
