"""The sandbox of one command: the system's back end, and what the user has let through."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from attrs import evolve, frozen

from gossip.actors.client import caller
from gossip.actors.client.home import default_home
from gossip.actors.confinement import toolchains
from gossip.actors.confinement.bubblewrap import Bubblewrap
from gossip.actors.confinement.hosts import Endpoint
from gossip.actors.confinement.policy import Needs, Policy
from gossip.actors.confinement.seatbelt import Seatbelt
from gossip.actors.confinement.secrets import Secrets
from gossip.actors.confinement.user import User, only
from gossip.actors.confinement.view import View, is_within, links_to, real
from gossip.actors.confinement.widening import Widening
from gossip.protocol.errors import Malformed, Refusal
lazy from gossip.actors.confinement import registries

_VARIABLES = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM", "NO_COLOR", "CI", "USER", "LOGNAME"),
    *("SHELL", "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTFLAGS", "GOFLAGS", "SDKROOT"),
    *("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "ASDF_*_VERSION", "DEVELOPER_DIR"),
    *("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "NODE_PATH", "GOSSIP_HOOKS"),
    *toolchains.ROOTS,
    *toolchains.PATHS,
)


class NoSandbox(Refusal):
    """The machine cannot confine a program, so none was run."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"there is no working sandbox: {cause}. Or pass --unconfined, which lets workers and "
            "checks read and change all that you can."
        )
        self.cause = cause  # with its remedy


class Backend(Protocol):
    name: str
    shares_loopback: bool  # with the rest of the machine
    remedy: str  # for when it is there, and does not work

    @property
    def system(self) -> tuple[Path, ...]:
        """What every program may read."""

    def absence(self) -> str:
        """Why it cannot be used, and the remedy, if it is not installed."""

    def home(self, view: View) -> Path: ...

    def temporary(self, view: View) -> Path: ...

    def command(self, view: View, loopback: Sequence[Endpoint]) -> list[str]:
        """The words that go before a program's own."""


@frozen
class Survey:
    """What the user's tools need. It takes up to a second to find, and so is found once."""

    read: frozenset[Path]
    links: Mapping[Path, Mapping[Path, str]]  # those on the way to each of `read`
    packages: Needs
    caches: Mapping[str, Path]


class Sandbox:
    def __init__(
        self,
        widening: Widening = Widening(),  # noqa: B008
        gossip_home: Path | str = "",
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self.gossip_home, self.options = Path(gossip_home or default_home()), widening
        self.widening = widening.with_config(self.gossip_home)
        self.environment = dict(environment)
        self.secrets = Secrets()  # of every program that it has run
        self._home = Path(environment.get("HOME") or Path.home())
        self.user = User(self.environment, self._home)
        folders = environment.get("PATH", os.defpath).split(":")
        self._path = ":".join(filter(os.path.isabs, folders))  # a worker could fill any other
        self.backend: Backend = Seatbelt() if sys.platform == "darwin" else Bubblewrap(self._path)
        self._survey: Survey | None = None
        self._surveying = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Sandbox, (self.options, self.gossip_home)

    def __repr__(self) -> str:
        return f"Sandbox({self.options})"

    def insist(self) -> None:
        """Confine, whatever `config.toml` says."""
        self.widening = evolve(self.widening, unconfined=False)

    @property
    def is_on(self) -> bool:
        return not self.widening.unconfined

    def refuse_if_absent(self) -> None:
        if self.is_on and (absence := self.backend.absence()):
            raise NoSandbox(absence)

    def survey(self) -> Survey:
        """It blocks."""
        self.refuse_if_absent()
        with self._surveying:
            self._survey = self._survey or self._look()
            return self._survey

    def _look(self) -> Survey:
        user, home, system = (
            self.environment | {"PATH": self._path},
            self._home,
            self.backend.system,
        )
        packages = registries.find(User(user, home))
        found = {*system, *toolchains.of_user(user, home.resolve(), system), *packages.read}
        links: dict[Path, dict[Path, str]] = {}
        for path in filter(Path.exists, found):
            links.setdefault(path.resolve(), {}).update(links_to(path))
        return Survey(frozenset(links), links, packages, registries.caches(User(user, home)))

    def view(self, policy: Policy, program: Path, private: Path) -> View:
        survey, home = self.survey(), self._home.resolve()
        granted = [*policy.read, *policy.needs.read, *map(Path, self.widening.read)]
        for path in real([*policy.write, *map(Path, self.widening.read)]):
            if is_within(home, [path]):
                raise Refusal(
                    f"{path} holds your whole home folder, which the sandbox hides; "
                    "use a folder within it, or pass --unconfined"
                )
        state, hidden = (
            frozenset(path for path in real(paths) if not is_within(home, [path]))
            for paths in ([self.gossip_home], [self.gossip_home, *policy.hidden])
        )
        own = toolchains.of_program(program, home)
        own |= toolchains.of_project(policy.project, home) if policy.project else set()
        tools = {path for path in survey.read if not is_within(path, hidden)}
        write, asked = real(policy.write), real(granted)
        tools = {path for path in tools | real(own) if not is_within(path, write)}
        tools = {path for path in tools if not is_within(path.parent, tools - hidden)}
        read = {path for path in tools | asked if not is_within(home, [path])} - write
        links = {k: v for way in survey.links.values() for k, v in way.items()}
        for path in (*own, *granted, *policy.write, policy.folder, self._home):
            links |= dict(links_to(path)) if path.exists() else {}
        hidden = hidden - asked - write | state | real(policy.needs.masked)
        folder, kept = policy.folder.resolve(), policy.sessions
        sessions = {name: kept / name.replace("/", "-") for name in policy.needs.sessions if kept}
        return View(
            folder if is_within(folder, [*read, *write]) else home,
            home,
            private,
            frozenset(read) - hidden,
            write - hidden,
            hidden,
            {link: target for link, target in links.items() if not is_within(link, hidden)},
            {**survey.caches, **self._settings_folders(home)},
            sessions,
        )

    def _settings_folders(self, home: Path) -> dict[str, Path]:
        """A program whose own folder the user names, such as ~/.config/tool, will write there."""
        named = (path for path in real(map(Path, self.widening.read)) if home in path.parents)
        names = {str(path.relative_to(home)): path for path in named if path.is_dir()}
        return {
            name: path
            for name, path in names.items()
            if name.startswith(".") and not is_within(self.gossip_home.resolve(), [path])
        }

    def hosts(self, policy: Policy) -> list[Endpoint]:
        """A program that only reads has no dependency to add."""
        found = []
        packages = self.survey().packages.hosts if policy.write and policy.registries else ()
        for host in (*policy.needs.hosts, *packages, *self.widening.net):
            with suppress(Malformed):  # a tool could not reach such a host either
                found.append(Endpoint.parse(host))
        return list(dict.fromkeys(found))

    def variables(self, policy: Policy) -> dict[str, str]:
        outside = caller.outside(self.environment)
        if not self.is_on:
            return policy.adjust(outside) | dict(policy.variables)
        allowed = (*_VARIABLES, *policy.needs.variables, *self.widening.env)
        return policy.adjust(only(outside, allowed)) | dict(policy.variables)
