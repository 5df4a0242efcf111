"""The profile's text and the home's links. Only a Mac can run it, and there the canary judges."""

from pathlib import Path

from gossip.actors.confinement.hosts import Endpoint
from gossip.actors.confinement.seatbelt import Seatbelt
from gossip.actors.confinement.view import View


def test_the_profile_allows_only_what_the_view_names(tmp_path):
    home, work = Path("/Users/me"), Path('/Users/me/a "b") (allow default')
    read = frozenset({Path("/usr"), home / ".cargo/bin", work / ".git"})
    hidden, sessions = frozenset({work / "state"}), {".tool/sessions": tmp_path / "kept"}
    view = View(work, home, tmp_path, read, frozenset({work}), hidden, {}, {}, sessions)
    *_, profile = Seatbelt().command(view, [Endpoint("localhost", 5432)])
    quoted = r'"/Users/me/a \"b\") (allow default'
    in_order = [
        "(deny default)",
        '(deny file-read-data file-write* (subpath "/Users/me"))',
        f'(allow file-read* file-write* (subpath {quoted}"))',
        f'(deny file-write* (subpath {quoted}/.git"))',
        f'(deny file-read-data file-write* (subpath {quoted}/state"))',
        '(allow network-outbound (remote tcp "localhost:5432"))',
    ]
    assert [line for line in profile.splitlines() if line in in_order] == in_order
    assert profile.count("remote") == 1
    assert (tmp_path / "home/.cargo/bin").readlink() == home / ".cargo/bin"
    assert (tmp_path / "home/.tool/sessions").readlink() == tmp_path / "kept"
