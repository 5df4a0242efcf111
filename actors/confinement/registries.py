"""The package registries that the user's package managers are set to use.

Their settings hold tokens, so a confined program gets copies that name the registries alone.
Only the user's own settings count: a worker can write those of a project.
"""

import ast
import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import tomlkit

from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User

_PATIENCE = 20.0
_URL = re.compile(r"https?://[^\s\"',|<]+")
_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")
# The hosts from which a public registry serves its files.
_BESIDE = frozendict(
    {
        "https://index.crates.io": ("static.crates.io",),
        "https://proxy.golang.org": ("sum.golang.org",),
        "https://pypi.org": ("files.pythonhosted.org",),
        "https://registry.npmjs.org": ("registry.yarnpkg.com",),
        "https://repo.maven.apache.org": ("repo1.maven.org", "plugins.gradle.org"),
        "https://rubygems.org": ("index.rubygems.org",),
    }
)
_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host", "cert", "no-index")
_UV_KEYS = ("index", "index-url", "extra-index-url", "native-tls", "system-certs")

type _Found = tuple[str, str, str]  # a file in the home, its text, and the default registry if used


def _ask(user: User, tool: str, *words: str) -> str:
    """Empty if the tool is absent or broken: nothing confined could use it then either."""
    if program := shutil.which(tool, path=user.environment["PATH"]):
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(
                [program, *words],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=user.environment,
                timeout=_PATIENCE,
                text=True,
            )
    return ""


def _npm(user: User) -> _Found:
    lines = _ask(user, "npm", "config", "list", "--json", "--logs-max=0", "--no-update-notifier")
    settings = {"registry": "https://registry.npmjs.org/"}
    with suppress(ValueError):
        settings |= json.loads(lines)
    kept = {k: v for k, v in settings.items() if v and re.fullmatch("(@.*:)?registry|cafile", k)}
    return ".npmrc", "".join(f"{key}={value}\n" for key, value in kept.items()), ""


def _pip(user: User) -> _Found:
    settings = {}
    for key, value in re.findall(r"^\S+\.(\S+)=(.*)", _ask(user, "pip3", "config", "list"), re.M):
        settings[key] = ast.literal_eval(value)
    for key in _PIP_KEYS:
        settings[key] = user.environment.get(_variable("PIP", key)) or settings.get(key, "")
    lines = [f"{key} = {' '.join(settings[key].split())}\n" for key in _PIP_KEYS if settings[key]]
    default = "" if settings["index-url"] else "https://pypi.org"
    return ".config/pip/pip.conf", "[global]\n" + "".join(lines), default


def _uv(user: User) -> _Found:
    """It has no command that prints its settings, and nor has Cargo."""
    settings = user.toml(Path("/etc/uv/uv.toml"))
    settings |= user.toml(user.folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml")
    kept, given = {key: settings[key] for key in _UV_KEYS if key in settings}, user.environment
    extra = _URL.findall(f"{given.get('UV_INDEX', '')} {given.get('UV_EXTRA_INDEX_URL', '')}")
    indexes = [*({"url": url} for url in extra), *kept.pop("index", ())]
    if url := given.get("UV_DEFAULT_INDEX") or given.get("UV_INDEX_URL"):
        indexes.insert(len(extra), {"url": url, "default": True})
    is_replaced = "index-url" in kept or any(index.get("default") for index in indexes)
    is_unused = is_replaced or not shutil.which("uv", path=given["PATH"])
    text = tomlkit.dumps(kept | ({"index": indexes} if indexes else {}))
    return ".config/uv/uv.toml", text, "" if is_unused else "https://pypi.org"


def _cargo(user: User) -> _Found:
    settings = user.toml(user.folder("CARGO_HOME", ".cargo") / "config.toml")
    sources, named = settings.get("source", {}), settings.get("registries", {})
    indexes = {name: {"index": each["index"]} for name, each in named.items() if "index" in each}
    default = "" if "crates-io" in sources else "https://index.crates.io"
    return ".cargo/config.toml", tomlkit.dumps({"source": sources, "registries": indexes}), default


def _go(user: User) -> _Found:
    proxy = _ask(user, "go", "env", "GOPROXY").strip() or "https://proxy.golang.org"
    return ".config/go/env", f"GOPROXY={proxy}\n", ""


def _gem(user: User) -> _Found:
    sources = _URL.findall(_ask(user, "gem", "sources")) or ["https://rubygems.org/"]
    return ".gemrc", ":sources:\n" + "".join(f"- {source}\n" for source in sources), ""


def _maven(user: User) -> _Found:
    text = re.sub(r"(?s)<!--.*?-->", "", user.text(user.home / ".m2/settings.xml"))
    mirrors = re.findall(r"(?s)<mirrors>.*</mirrors>", text)
    default = "" if mirrors else "https://repo.maven.apache.org"
    return ".m2/settings.xml", f"<settings>{''.join(mirrors)}</settings>\n", default


def _variable(prefix: str, key: str) -> str:
    return f"{prefix}_{key.upper().replace('-', '_')}"


_MANAGERS: tuple[Callable[[User], _Found], ...] = (_npm, _pip, _uv, _cargo, _go, _gem, _maven)


def find(user: User) -> Needs:
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda manager: manager(user), _MANAGERS))
    files = {name: _LOGIN.sub("", text) for name, text, _ in found}
    said = "\n".join([*files.values(), *(default for *_, default in found)])
    certificates = re.findall(r"^(?:cafile|cert) ?= ?(/.*)", said, re.M)
    return Needs(
        files=files,
        read=tuple(map(Path, certificates)),
        hosts=tuple(dict.fromkeys(_with_companions(_URL.findall(said)))),
    )


def _with_companions(urls: list[str]) -> Iterator[str]:
    for url in urls:
        yield url
        yield from _BESIDE.get("/".join(url.split("/")[:3]), ())


def caches(user: User) -> dict[str, Path]:
    """Where tools keep dependencies outside a project, by their usual names in a home."""
    cargo, gradle = user.folder("CARGO_HOME", ".cargo"), user.folder("GRADLE_USER_HOME", ".gradle")
    places = {
        ".cargo/git": cargo / "git",
        ".cargo/registry": cargo / "registry",
        ".gradle/caches": gradle / "caches",
        ".gradle/wrapper": gradle / "wrapper",
        ".m2/repository": user.home / ".m2/repository",
        ".nuget/packages": user.home / ".nuget/packages",
        "go/pkg/mod": user.folder("GOMODCACHE", str(user.folder("GOPATH", "go") / "pkg/mod")),
    }
    return {name: path.resolve() for name, path in places.items() if path.is_dir()}
