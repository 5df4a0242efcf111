import json
import os
import shutil
from contextlib import closing

import pytest

from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.records import Record
from tests.support.processes import Agents

MANIFEST = "gossip-manifest.json"


@pytest.fixture(scope="module")
def pair():
    with closing(Agents()) as agents:
        alice, bob = agents.gossip("alice", "bob")
        skill = agents.folder / "démo"
        (skill / "bin").mkdir(parents=True)
        (skill / "SKILL.md").write_text("Be brief.\n")
        (skill / "README.md").symlink_to("SKILL.md")
        (skill / "bin/run").write_bytes(b"\xff\0")
        (skill / "bin/run").chmod(0o755)
        alice.run("skill", "sign", skill)
        yield alice, bob


@pytest.fixture
def copy(pair, tmp_path):
    return shutil.copytree(pair[0].cwd / "démo", tmp_path / "démo", symlinks=True)


def edit_manifest(skill, change):
    (skill / MANIFEST).write_bytes(change((skill / MANIFEST).read_bytes()))


def link_out(skill):
    (skill / "SKILL.md").rename(skill.parent / "outside")
    (skill / "SKILL.md").symlink_to("../outside")


def sign_an_escape(skill):
    signer = Identity("eve", bytes(32))
    body = {"name": "x", "files": {"../outside": {"sha256": "0" * 64}}}
    record = Record("skill", "eve", signer.key.hex(), 1, body)
    signature = signer.sign("record", record._signed()).hex()
    (skill / MANIFEST).write_text(json.dumps(json.loads(record.write()) | {"signature": signature}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda skill: (skill / "bin/run").write_text("x"), "changed: bin/run"),
        (lambda skill: (skill / "SKILL.md").write_bytes(b"Be brief.\r\n"), "CRLF"),
        (lambda skill: (skill / "bin/run").unlink(), "missing: bin/run"),
        (lambda skill: (skill / "bin/.extra").touch(), "added: bin/.extra"),
        (lambda skill: (skill / "bin/._run").write_text("echo hi"), "added: bin/._run"),
        (lambda skill: (skill / "up").symlink_to(".."), "link that leaves"),
        (lambda skill: (skill / "loop").symlink_to("."), "loops"),
        (lambda skill: os.mkfifo(skill / "pipe"), "no plain file"),
        (link_out, "link that leaves"),
        (sign_an_escape, "leaves the skill's folder"),
        (lambda skill: edit_manifest(skill, lambda m: m.replace(b"run", b"ran")), "signature"),
        (lambda skill: (skill / MANIFEST).unlink(), "not signed"),
    ],
)
def test_verification_names_what_is_wrong(pair, copy, spoil, cause):
    spoil(copy)
    assert cause in pair[1].refused("skill", "verify", copy)


def test_a_manifest_saved_on_windows_still_verifies(pair, copy):
    edit_manifest(copy, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    assert "verified skill démo: 3 files" in pair[0].run("skill", "verify", copy)


def test_what_the_finder_leaves_is_neither_signed_nor_checked(pair, copy):
    (copy / "bin/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (copy / "._SKILL.md").write_bytes(b"\0\5\x16\7\0\2")
    for command in ("verify", "sign"):
        files = pair[0].json("skill", command, copy)["files"]
        assert [file["path"] for file in files] == ["README.md", "SKILL.md", "bin/run"]


def test_a_shared_skill_is_installed_only_when_trusted_and_agreed(pair, copy, tmp_path):
    alice, bob = pair
    alice.run("skill", "share", copy)
    [message] = bob.mail()
    install = "skill", "install", message["id"], "--path", tmp_path / "skills"
    assert f"untrusted: the skill démo is signed by {message['fingerprint']}" in bob.refused(
        *install, "--yes"
    )
    bob.run("trust", "add", "alice")
    shown = bob.run(*install, status=3)
    assert "bin/run" in shown and "executable" in shown
    assert not (tmp_path / "skills").exists()

    assert bob.json(*install, "--yes")["installed"]
    [installed] = (tmp_path / "skills").iterdir()
    assert (installed / "bin/run").read_bytes() == b"\xff\0"
    assert os.access(installed / "bin/run", os.X_OK)
    assert not os.access(installed / "SKILL.md", os.X_OK)
    bob.run("skill", "verify", installed)
    assert bob.json(*install, "--yes")["replaces"]

    (installed / "SKILL.md").write_text("my own notes")
    assert "unsigned or changed" in bob.refused(*install, "--yes")
    bob.run("skill", "sign", installed)
    assert "another publisher" in bob.refused(*install, "--yes")
    assert (installed / "SKILL.md").read_text() == "my own notes"


def test_hidden_and_ignored_files_are_not_shared(pair, copy):
    alice, bob = pair
    (copy / "out").mkdir()
    for name in (".env", "bin/.token", "out/log", "bin/key.pem"):
        (copy / name).write_text("CANARY")
    (copy / "alias").symlink_to(".env")
    (copy / ".gitignore").write_text("out/\n*.pem\n")
    alice.run("skill", "sign", copy)
    shared = alice.json("skill", "share", copy)
    assert [file["path"] for file in shared["files"]] == ["README.md", "SKILL.md", "bin/run"]
    assert "added: .env" in bob.refused("skill", "verify", copy)
