"""Hashes, passwords and settings, as people save them."""

import cbor2
import pytest

from gossip.actors.client.blocking import Client
from gossip.actors.scopes.config import Config, Settings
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
        ("relays = [1]", "relays: expected a list of texts"),
        ('guard = "no"', "guard: expected true or false"),
        ('retention_days = "30d"', "no unit, as in retention_days = 7"),
        ("depot_mib = 1.5", "depot_mib: expected a whole number"),
        ("Retention-Days = 3", "did you mean retention_days"),
        ("price.codex = {input = 1, output = 2}", "did you mean prices"),
        ("colour = 3", "there are listen, "),
        ("\nguard =\xa0true", r"line 2, .*no-break space \(U\+00A0\)"),
        ("notify = \u201cbeep\u201d", "straight double quotes"),
        ("// mine\nguard = true", "comment starts with #"),
        ("guard: true", "write key = value"),
        ('{"guard": true}', "write it as TOML"),
        ("guard = False", "in lower case"),
        ("guard =\n", "give it a value"),
        ("guard = true,", "remove the comma"),
        ("guard = true\nguard = false\n", "line 2, .*given twice"),
        ("retention_days = 30 days", "no unit"),
        ("files_mib = 16,384", "plain number"),
        ("listen = 0.0.0.0:4433", "in double quotes"),
        ("spawn = [codex]", "in double quotes"),
        ('read = ["C:\\Users"]', "backslash twice"),
        ('spawn = ["codex"\n', "closing bracket is missing"),
        ('notify = "beep\n', "closing quote is missing"),
    ],
)
def test_a_setting_is_never_misread(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Refusal, match=cause):
        Config(tmp_path / "config.toml", TREE.settings)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffmax_body_mib = "64"\r\n',
        "# Mine\rmax_body_mib = 64.0\r",
        "Save this:\n```toml\nmax_body_mib = 64\n```\n",
    ],
)
def test_settings_are_read_as_people_save_them(tmp_path, text):
    (path := tmp_path / "config.toml").write_text(text)
    assert Config(path, TREE.settings).of(Settings).max_body_mib == 64
    path.write_text(text, "utf-16")
    with pytest.raises(Refusal, match="not UTF-8"):
        Config(path, TREE.settings)
