"""macOS's back end: a Seatbelt profile that denies whatever the view does not name."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gossip.actors.confinement.hosts import EVERY_PORT, Endpoint
from gossip.actors.confinement.view import View, is_within

_PROGRAM = "/usr/bin/sandbox-exec"
_SYSTEM = (
    "/usr /bin /sbin /etc /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes"
    " /Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Preferences"
    " /Applications/Xcode.app /opt/homebrew /opt/local /nix/store /var/db/timezone /var/select"
)
# No service here can start a program, open a URL or unlock the Keychain.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata sysctl-read ipc-posix-sem ipc-posix-shm)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow pseudo-tty)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))"""


class Seatbelt:
    name = "Seatbelt"
    shares_loopback = True
    system = tuple(map(Path, _SYSTEM.split()))
    remedy = "Seatbelt does not nest, so start gossip outside any harness's own sandbox"

    def absence(self) -> str:
        return "" if os.path.exists(_PROGRAM) else f"{_PROGRAM} is missing. Restore it"

    def home(self, view: View) -> Path:
        return view.private / "home"

    def temporary(self, view: View) -> Path:
        return view.private / "tmp"

    def command(self, view: View, loopback: Sequence[Endpoint]) -> list[str]:
        self._link_home(view)
        return [_PROGRAM, "-p", "\n".join(self._rules(view, loopback))]

    def _link_home(self, view: View) -> None:
        """Nothing can be mounted, so links stand where tools look for what they may read."""
        home, named = self.home(view), (*view.read, *view.write, *view.links)
        places = {home / p.relative_to(view.home): p for p in named if view.home in p.parents}
        for name, kept in view.sessions.items():
            with suppress(FileNotFoundError):
                (home / name).rmdir()
            places[home / name] = kept
        linked: list[Path] = []
        for place, target in sorted(places.items()):
            if not is_within(place, linked) and not place.is_dir():
                place.parent.mkdir(parents=True, exist_ok=True)
                place.unlink(missing_ok=True)
                place.symlink_to(target)
                linked.append(place)

    def _rules(self, view: View, loopback: Sequence[Endpoint]) -> Iterator[str]:
        """The last rule that matches decides, so longer paths come later."""
        yield _BASE
        own = (self.home(view), self.temporary(view))
        writable = {*view.write, *own, *view.sessions.values()}
        hidden = {*view.hidden, view.home}
        for path in sorted({*view.read, *writable, *hidden}, key=lambda p: (len(p.parts), p)):
            name = json.dumps(str(path), ensure_ascii=False)
            if path in hidden:
                yield f"(deny file-read-data file-write* (subpath {name}))"
            elif path in writable:
                yield f"(allow file-read* file-write* (subpath {name}))"
                yield f"(deny file-write-unlink (literal {name}))"  # or a link could replace it
            else:
                yield f"(allow file-read* (subpath {name}))\n(deny file-write* (subpath {name}))"
            if path in own:
                yield f"(allow network-bind network-outbound (subpath {name}))"
        for endpoint in loopback:
            port = "*" if endpoint.port == EVERY_PORT else endpoint.port
            yield f'(allow network-outbound (remote tcp "localhost:{port}"))'
