import json
import stat
import subprocess

import pytest


@pytest.mark.system
def test_a_passphrase_locks_keys_and_history(agents):
    alice = agents("alice")
    me = alice.json("create")["me"]
    alice.run("broadcast", "the launch code")
    key = (alice.home / "local.key").read_bytes()
    assert "no passphrase" in alice.refused("id", "lock")
    alice.run("id", "passphrase", stdin="caf\u00e9 noir\n")
    alice.run("id", "lock")
    on_disk = b"".join(path.read_bytes() for path in alice.home.rglob("*") if path.is_file())
    assert key not in on_disk
    assert b"launch code" not in on_disk
    assert "gossip id unlock" in alice.refused("history")
    assert "wrong passphrase" in alice.refused("id", "unlock", stdin="guess")
    saved = agents.folder / "passphrase.txt"
    saved.write_bytes("\ufeffcafe\u0301 noir\r\n".encode())
    alice.run("id", "unlock", "--passphrase-file", saved)
    [event] = alice.json("history")["events"]
    assert (event["text"], event["fingerprint"]) == ("the launch code", me["fingerprint"])
    assert "in a file" in alice.run("id", "passphrase", stdin="caf\u00e9 noir", status=2)
    alice.run("id", "passphrase", "--remove", "--old-file", saved)
    assert (alice.home / "local.key").read_bytes() == key


@pytest.mark.system
def test_an_identity_moves_in_an_owner_only_file(agents):
    old, new, file = agents("alice"), agents("alice"), agents.folder / "alice.id"
    me = old.json("id")["fingerprint"]
    old.run("trust", "add", "ab" * 16, "--name", "friend")
    assert "secret" not in old.json("id", "export", "--output", file, "--passphrase", stdin="word")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists already" in old.refused("id", "export", "--output", file)
    text = file.read_text()
    assert "damaged" in new.refused("id", "import", "-", stdin=text[:150])
    file.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert "wrong passphrase" in new.refused("id", "import", file, stdin="other")
    new.run("id")
    assert "already another key" in new.refused("id", "import", file, stdin="word")
    assert new.json("id", "import", file, "--name", "moved", stdin="word")["fingerprint"] == me
    assert "friend" in new.run("trust", "list", "--as", "moved")


def test_a_project_has_its_own_identity(agents):
    user, project = agents("user"), agents.folder / "repo"
    user.env = {**user.env, "GOSSIP_AS": "", "USER": "someone"}
    (project / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    user.cwd = project / "src"
    user.run("id", "create", "builder", "--project")
    user.cwd = project
    assert user.json("create")["me"]["name"] == "builder"
    user.cwd = agents.folder
    assert user.json("id")["name"] == "someone"
    assert "in no gossip" in user.refused("inbox")
    assert [i["name"] for i in user.json("id", "list")["identities"]] == ["builder", "someone"]


def test_the_whole_message_of_an_invite_can_be_pasted(agents):
    alice, bob = agents("alice"), agents("bob")
    message = alice.run("contact", "invite").partition("\n\n")[2]
    assert "gossip contact accept" in bob.refused("join", message.split()[-6])
    assert "is your contact" in bob.run("contact", "accept", "-", "--wait", 60, stdin=message)
    alice.run("msg", "bob", "welcome")
    assert bob.mail()[0]["text"] == "welcome"
    assert [p["name"] for p in bob.json("peers", "--in", "alice")["peers"]] == ["alice"]
    assert "contact remove" in bob.refused("leave", "--in", "alice")
    assert "10 uses within 24h" in alice.run("grant", "bob", "ask")
    assert "0/10" in alice.run("grant", "list")
    assert "connected" in alice.run("contact", "list")


@pytest.mark.system
def test_the_same_name_and_secret_meet_in_a_channel(agents):
    alice, bob = agents("alice"), agents("bob")
    outsider, secret = agents("eve", beside=bob), agents.folder / "secret.txt"
    secret.write_bytes(b"\xef\xbb\xbfcorrect horse \r\n")
    assert "at least 8" in alice.refused("channel", "ops", stdin="short")
    at_once = [a.start("channel", "ops", "--secret-file", secret, "--json") for a in (alice, bob)]
    [hash] = {running.json()["hash"] for running in at_once}
    assert agents("carol", beside=bob).json("channel", "ops", stdin="correct horse")["hash"] == hash
    assert outsider.json("channel", "ops", stdin="correct house")["peers"] == []
    alice.run("broadcast", "we meet")
    assert bob.mail()[0]["text"] == "we meet"


def test_the_audit_finds_loose_files_and_settings_that_skip_approval(agents):
    alice = agents("alice")
    assert alice.run("security", "posture").startswith("tight")
    (alice.home / "local.key").chmod(0o644)
    alice.home.chmod(0o755)
    settings = {
        ".claude/settings.json": "\ufeff"
        + json.dumps({"permissions": {"defaultMode": "bypassPermissions", "allow": ["Bash(ls)"]}}),
        ".codex/config.toml": '[profiles.fast]\r\napproval_policy = "never"\r\n',
        ".config/opencode/opencode.jsonc": '{"permission": {"bash": "allow",}} // mine',
        ".gemini/settings.json": "{broken",
    }
    for name, text in settings.items():
        (agents.folder / name).parent.mkdir(parents=True)
        (agents.folder / name).write_text(text, "utf-8")
    done = subprocess.run(
        alice.command("security", "check", "--json"),
        env=alice.env,
        cwd=alice.cwd,
        capture_output=True,
    )
    found = sorted((f["check"], f["level"]) for f in json.loads(done.stdout)["findings"])
    assert done.returncode == 1
    assert found == [
        ("file-mode", "danger"),
        ("file-mode", "warning"),
        *[("harness", "danger")] * 3,
        ("harness", "warning"),
        ("passphrase", "note"),
    ]
    after = alice.json("security", "safe-mode")
    assert {finding["check"] for finding in after["findings"]} == {"harness", "passphrase"}
    assert stat.S_IMODE((alice.home / "local.key").stat().st_mode) == 0o600
