"""Keeping a gossip command running across reboots: a systemd user unit, or a launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path

from attrs import frozen

from gossip.protocol.errors import Refusal

_RESTART_PAUSE = 5
_UNLOAD_TIME = 30  # launchd kills what has not ended 20 s after it was asked to


@frozen
class Service:
    name: str
    command: list[str]
    folder: str
    environment: dict[str, str]


class Init(ABC):
    """The system's service runner."""

    folder: Path
    prefix: str
    suffix: str

    def path(self, name: str) -> Path:
        return self.folder / f"{self.prefix}{name}{self.suffix}"

    def installed(self) -> list[str]:
        files = sorted(self.folder.glob(f"{self.prefix}*{self.suffix}"))
        return [file.stem.removeprefix(self.prefix) for file in files]

    @abstractmethod
    def define(self, service: Service) -> bytes: ...

    @abstractmethod
    def start(self, name: str) -> str:
        """Returns a note for the user."""

    @abstractmethod
    def stop(self, name: str) -> None: ...


class Systemd(Init):
    prefix, suffix = "gossip-", ".service"

    def __init__(self) -> None:
        self.folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.folder /= "systemd/user"

    def define(self, service: Service) -> bytes:
        if not service.folder.isprintable():
            raise Refusal("systemd cannot name this folder; install from another one")
        words = [_quoted(word) for word in service.command]
        lines = [
            "[Unit]",
            f"Description=gossip {service.name}",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={words[0]} {' '.join(words[1:]).replace('$', '$$')}",
            f"WorkingDirectory={service.folder.replace('%', '%%').rstrip('/')}/",
            *(f"Environment={_quoted(f'{k}={v}')}" for k, v in service.environment.items()),
            "Restart=always",
            f"RestartSec={_RESTART_PAUSE}",
            "KillMode=process",  # a worker may have started the supervisor that others use
            "",
            "[Install]",
            "WantedBy=default.target",
            "",
        ]
        return os.fsencode("\n".join(lines))

    def start(self, name: str) -> str:
        unit = self.path(name).name
        note = f"its output: journalctl --user -u {unit}"
        if not _succeeds("loginctl", "enable-linger"):
            note += (
                "\nit runs only while you are logged in, until: sudo loginctl enable-linger $USER"
            )
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", unit)
        return note

    def stop(self, name: str) -> None:
        _run("systemctl", "--user", "disable", "--now", self.path(name).name)


class Launchd(Init):
    prefix, suffix = "gossip.", ".plist"

    def __init__(self) -> None:
        self.folder = Path.home() / "Library/LaunchAgents"
        self._domain = f"gui/{os.getuid()}"

    def define(self, service: Service) -> bytes:
        log = self._log(service.name)
        agent = {
            "Label": self.path(service.name).stem,
            "ProgramArguments": service.command,
            "WorkingDirectory": service.folder,
            "EnvironmentVariables": service.environment,
            "KeepAlive": True,
            "ThrottleInterval": _RESTART_PAUSE,
            "StandardOutPath": log,
            "StandardErrorPath": log,
        }
        try:
            return plistlib.dumps(agent)
        except ValueError as error:
            raise Refusal(f"launchd cannot take this command: {error}") from None

    def start(self, name: str) -> str:
        self.stop(name)  # launchd refuses to load one twice
        _run("launchctl", "bootstrap", self._domain, str(self.path(name)))
        return f"it starts when you log in; its output: {self._log(name)}"

    def stop(self, name: str) -> None:
        """`bootout` returns before the service has gone, and until then `bootstrap` fails."""
        target = f"{self._domain}/{self.path(name).stem}"
        _succeeds("launchctl", "bootout", target)  # it fails if that is under way, or done
        deadline = time.monotonic() + _UNLOAD_TIME
        while _succeeds("launchctl", "print", target):
            if time.monotonic() > deadline:
                raise Refusal(f"launchd has not unloaded it; see `launchctl print {target}`")
            time.sleep(0.1)

    def _log(self, name: str) -> str:
        return str(Path.home() / f"Library/Logs/{self.prefix}{name}.log")


def this_system() -> Init:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _quoted(word: str) -> str:
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%") + '"'


def _succeeds(*command: str) -> bool:
    try:
        _run(*command)
    except Refusal:
        return False
    return True


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        raise Refusal(
            f"`{' '.join(command)}` failed: {done.stderr.decode(errors='replace').strip()}"
        )
