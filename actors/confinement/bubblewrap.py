"""Linux's back end: new namespaces, in which only what the view names is mounted."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from gossip.actors.confinement.hosts import EVERY_PORT, Endpoint
from gossip.actors.confinement.view import View, is_within
from gossip.protocol.errors import Refusal

_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys/devices/system /sys/fs/cgroup"
    " /nix/store /gnu/store /run/current-system /var/lib/ca-certificates /home/linuxbrew"
)
# bubblewrap passes no signal on, and kills the program when it or its parent *thread* ends. So a
# shell is its parent, and both ignore the signals that are meant to let the program end in order.
_PARENT = ("/bin/sh", "-c", 'trap "" INT TERM; "$@"; exit $?', "sh")
_ISOLATION = ("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session")


class Bubblewrap:
    name = "bubblewrap"
    shares_loopback = False
    system = tuple(map(Path, _SYSTEM.split()))
    remedy = (
        "It needs user namespaces. On Ubuntu 24.04, install apparmor-profiles and load AppArmor's "
        "bwrap-userns-restrict with `apparmor_parser`; in a container, allow user namespaces"
    )

    def __init__(self, path: str) -> None:
        self._program = shutil.which("bwrap", path=path)

    def absence(self) -> str:
        install = "as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`"
        return "" if self._program else f"bubblewrap is not installed. Install it, {install}"

    def home(self, view: View) -> Path:
        return view.home

    def temporary(self, view: View) -> Path:
        return Path("/tmp")

    def command(self, view: View, loopback: Sequence[Endpoint]) -> list[str]:
        assert self._program
        if any(endpoint.port == EVERY_PORT for endpoint in loopback):
            raise Refusal("on Linux the sandbox has a loopback of its own, so name each port")
        words = [*_PARENT, self._program, *_ISOLATION, "--cap-drop", "ALL"]
        if any(endpoint.port < 1024 for endpoint in loopback):
            words += "--cap-add", "CAP_NET_BIND_SERVICE"
        empty = [Path("/")]
        for place, mount in sorted(self._mounts(view), key=lambda pair: len(pair[0].parts)):
            words += map(str, mount)
            empty += [place] * (mount[0] == "--tmpfs")
        words += (word for place in empty for word in ("--remount-ro", str(place)))
        return [*words, "--chdir", str(view.folder), "--"]

    def _mounts(self, view: View) -> Iterator[tuple[Path, tuple[object, ...]]]:
        """Each with its place. Of two in one place, the later wins."""
        yield Path("/dev"), ("--dev", "/dev")
        yield Path("/proc"), ("--proc", "/proc")
        private = {Path("/tmp"): view.private / "tmp", Path("/var/tmp"): view.private / "tmp"}
        private |= {view.home: view.private / "home"}
        private |= {view.home / name: kept for name, kept in view.sessions.items()}
        for place, source in private.items():
            yield place, ("--bind", source, place)
        for path in view.read:
            yield path, ("--ro-bind", path, path)
        for path in view.write:
            yield path, ("--bind", path, path)
        for name, source in view.caches.items():
            if _can_overlay(str(self._program), source):
                place = view.home / name
                yield place, ("--overlay-src", source, "--tmp-overlay", place)
        for path in (*view.hidden, *_private_system_files()):
            if view.shows(path.parent):  # the canary's file is empty
                cover = ("--tmpfs",) if path.is_dir() else ("--ro-bind", view.private / "canary")
                yield path, (*cover, path)
        for link, target in view.links.items():
            if view.home in link.parents and _is_furnished(view, link):
                for path in (p for p in view.read if is_within(p, [link.resolve()])):
                    place = link / path.relative_to(link.resolve())
                    yield place, ("--ro-bind", path, place)
            elif not view.shows(link.parent):
                yield link, ("--symlink", target, link)


def _is_furnished(view: View, link: Path) -> bool:
    """Whether the private home has its own file or folder where the user's has a link."""
    return (view.private / "home" / link.relative_to(view.home)).exists()


@cache
def _can_overlay(program: str, folder: Path) -> bool:
    """That takes bubblewrap 0.11 and a file system that allows it. Without, a cache is empty."""
    trial = ["--unshare-user", "--ro-bind", "/", "/", "--overlay-src", folder, "--tmp-overlay"]
    return not subprocess.run([program, *trial, folder, "true"], capture_output=True).returncode  # type: ignore[list-item]


@cache
def _private_system_files() -> tuple[Path, ...]:
    """What the user can read in /etc and others cannot, such as root's /etc/shadow."""
    found = []
    for parent, folders, names in os.walk("/etc"):
        for name in (*folders, *names):
            path = os.path.join(parent, name)
            if not os.lstat(path).st_mode & stat.S_IROTH and os.access(path, os.R_OK):
                is_empty = not (os.listdir(path) if name in folders else os.path.getsize(path))
                found += [Path(path)] * (not is_empty)  # each mount takes time
                folders[:] = (folder for folder in folders if folder != name)
    return tuple(found)
