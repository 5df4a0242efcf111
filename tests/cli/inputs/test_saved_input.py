"""Hashes, passwords and settings, as people save them."""

import cbor2
import pytest

from gossip.actors.client.blocking import Client
from gossip.actors.scopes.config import Config
from gossip.cli.context import Context
from gossip.cli.host.tree import TREE
from gossip.cli.inputs import password
from gossip.protocol import pasted
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import GossipHash, Terms

HASH = GossipHash(bytes(range(16)), Terms("team"))


@pytest.mark.parametrize(
    "form",
    [
        "{}.",
        "<{}>",
        "created team\r\nothers join with: echo {} | gossip join -\r\n",
        '{{"hash": "{}"}}',
    ],
)
def test_a_hash_is_found_among_other_words(form):
    assert GossipHash.parse(form.format(HASH)) == HASH


def test_a_hash_is_never_guessed_at():
    other = GossipHash(bytes(16), Terms("other"))
    newer = pasted.write(HASH.seed + b"\1" + cbor2.dumps({"name": "team", "future": 1}))
    for text, cause in [(f"{HASH} {other}", "more than one"), (newer, "upgrade"), (" ", "empty")]:
        with pytest.raises(Refusal, match=cause):
            GossipHash.parse(text)


def test_a_password_loses_only_what_nobody_can_see(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        return password.from_file(
            Context(Client(str(tmp_path)), "join", None), str(tmp_path / "file")
        )

    assert read(b"\xef\xbb\xbf\r\n one two \r\nthree\t\r\n\r\n") == "one two\nthree"
    with pytest.raises(Refusal, match="not UTF-8"):
        read("one".encode("utf-16-le"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('spawn = "claude"', "expected a list"),
        ("[limits]\nretention_days = 3", "no sections"),
        ("max_body_mib = -1", "must be > 0"),
    ],
)
def test_a_setting_is_never_misread(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Refusal, match=cause):
        Config(tmp_path / "config.toml", TREE.settings)
