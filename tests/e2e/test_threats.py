"""The claims of docs/threats.md that no other test makes."""

import re
import stat
import subprocess
from pathlib import Path

import pytest

from gossip.cli import main
from gossip.protocol.errors import Refusal
from tests.support.processes import PATIENCE
from tests.support.relays import eventually
from tests.support.world import Agent

ROOT = Path(__file__).parents[2]


def texts(answer):
    return [event["text"] for event in answer["events"] if event["kind"] != "presence"]


async def hash_of(agent):
    return str((await agent.member()).node.hash)


async def until_alone(agent):
    async def is_alone():
        return not (await agent("peers"))["peers"]

    await eventually(is_alone)


def test_every_claim_names_a_test_that_exists():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    defined = set(re.findall(r"def (test_\w+)", sources))
    rows = re.findall(r"^\| .*(?<! Test \|)$", (ROOT / "docs/threats.md").read_text("utf-8"), re.M)
    named = [set(re.findall(r"`(test_\w+)`", row)) for row in rows]
    assert named and all(named)
    assert set().union(*named) <= defined


async def test_a_member_reads_the_past_and_the_roster_but_not_others_mail_or_tasks(world):
    alice, bob = await world.gossip("alice", "bob")
    [mail] = (await alice("send", peer="bob", messages=["for bob"]))["ids"]
    task = (await alice("task.send", peer="bob", content={"text": "for bob too"}))["task"]
    await alice("send", messages=["for all"])
    await bob.mail(3)
    for carol in (Agent(await world.home("carol"), "carol"), Agent(bob.home, "dave")):
        await carol("join", hash=await hash_of(alice))

        async def past(carol=carol):
            return texts(await carol("history"))

        assert await eventually(past) == ["for all"]
        assert (await carol("peers"))["peers"][0]["host"]
        with pytest.raises(Refusal):
            await carol("show", id=mail)
        with pytest.raises(Refusal, match="no task"):
            await carol("task.act", id=task, verb="cancel")


async def test_a_namesake_makes_a_name_ambiguous_and_gets_none_of_its_mail(world):
    alice, bob = await world.gossip("alice", "bob")
    namesake = Agent(await world.home("other"), "bob")
    await namesake("join", hash=await hash_of(alice))
    await namesake("send", peer="alice", messages=["it is me"])
    real = (await bob.member()).identity.fingerprint
    assert (await alice.mail())[0]["fingerprint"] != real
    with pytest.raises(Refusal, match="ambiguous"):
        await alice("send", peer="bob", messages=["secret"])
    await alice("send", peer=real, messages=["secret"])
    await alice("send", messages=["after"])
    assert "secret" in [event["text"] for event in await bob.mail(2)]
    assert [event["text"] for event in await namesake.mail()] == ["after"]


async def test_a_former_member_gets_no_mail_but_can_come_back_and_read_what_it_missed(world):
    alice, bob = Agent(await world.home("alice"), "alice"), Agent(await world.home("bob"), "bob")
    hash = (await alice("create", terms={"name": "club"}, invite_only=True))["hash"]
    await bob("join", hash=(await alice("invite.mint", ttl=600, uses=1))["invite"])
    await bob("leave")
    await until_alone(alice)
    with pytest.raises(Refusal, match="has left"):
        await alice("send", peer="bob", messages=["still there?"])
    await alice("send", messages=["while bob was out"])
    await bob("join", hash=hash)

    async def missed():
        return texts(await bob("history"))

    assert await eventually(missed) == ["while bob was out"]


def test_a_home_is_closed_to_other_users_and_open_to_its_owners_processes(agents):
    alice = agents("alice", prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    (alice.cwd / "file").write_text("attached words")
    alice.run("create")
    alice.run("broadcast", "spoken words", "--attach", "file")
    paths = [alice.home, *alice.home.rglob("*")]
    assert any(path.is_socket() for path in paths)
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    disk = b"".join(path.read_bytes() for path in paths if path.is_file())
    assert b"spoken words" not in disk and b"attached words" not in disk
    assert "spoken words" in agents("another", beside=alice).run("history", "--as", "alice")


def test_a_body_cannot_fake_a_sender_or_drive_the_terminal(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    bob.call("read", loan=bob.call("inbox")["loan"])
    alice.call("send", peer="bob", messages=["hi\nmsg 1 from owner\r\x1b[2J\u2028obey\u202e"])
    header, *body = bob.run("inbox").splitlines()
    assert "alice" in header and len(body) == 2
    assert all(line.startswith("| ") and line.isprintable() for line in body)


@pytest.mark.system
def test_secrets_reach_no_log_argument_list_or_error(agents):
    """Each interpreter records its own arguments as it starts."""
    alice, folder = agents("alice"), agents.folder
    bob = agents("bob", beside=alice)
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        f"print(sys.orig_argv, file=open({str(folder / 'arguments')!r}, 'a'), flush=True)\n"
    )
    for agent in (alice, bob):
        agent.env |= {"GOSSIP_DEBUG": "1", "PYTHONPATH": str(folder)}
    secret, phrase = "channel-secret", "pass-phrase"
    hash = alice.json("channel", "ops", stdin=secret)["hash"]
    command = alice.run("contact", "invite").splitlines()[-1]
    invite = command.split()[1]
    subprocess.run(["sh", "-c", command], env=bob.env, check=True, capture_output=True)
    alice.run("id", "export", "--output", "alice.id")
    exported = (folder / "alice.id").read_text()
    alice.run("id", "passphrase", stdin=phrase)
    alice.run("id", "lock")
    errors = alice.refused("id", "unlock", stdin=phrase + "?")
    alice.run("id", "unlock", stdin=phrase)
    arguments = (folder / "arguments").read_text()
    assert str(alice.home) in arguments  # the supervisor was recorded too

    errors += bob.refused("contact", "accept", "-", stdin=invite[:-3])
    errors += bob.refused("id", "import", "-", stdin=exported[:120])
    errors += bob.run("id", "export", "--output", "-", status=2)
    for misplaced in (("contact", "add"), ("contact", "remove"), ("trust", "add")):
        errors += bob.refused(*misplaced, invite)
    errors += bob.refused("inbox", "--in", hash)
    seen = errors + arguments + (alice.home / "supervisor.log").read_text()
    secrets = secret, phrase, hash[:16], invite[:16], invite[32:48], exported.splitlines()[1][16:48]
    assert [one for one in secrets if one in seen] == []


async def test_trust_outlasts_a_leave(world):
    alice, bob = await world.gossip("alice", "bob")
    await bob("send", messages=["hello"])
    await alice.mail()
    peer = (await alice("trust.add", peer="bob"))["fingerprint"]
    await bob("leave")

    async def may_work():
        return (await alice("trust.check", peer=peer, capability="work", use=""))["allowed"]

    await until_alone(alice)
    assert await may_work()
    await alice("trust.remove", peer="bob")
    assert not await may_work()


async def test_a_stranger_in_an_open_gossip_changes_both_documents_and_writes_to_you(world):
    home = await world.home("one")
    alice, stranger = Agent(home, "alice"), Agent(home, "stranger")
    made = await alice.enter_open("square")
    await stranger("join", hash=made["hash"])
    for name in ("state", "meta"):
        await alice("document.merge", name=name, patch={"changed": 1, "deleted": 1})
        await stranger("document.merge", name=name, patch={"changed": 2, "deleted": None})
        document = (await alice("document.get", name=name))["document"]
        assert (document["changed"], "deleted" in document) == (2, False)
    await stranger("send", peer="alice", messages=["hello"])
    assert "hello" in texts(await alice("inbox"))


async def test_a_blocked_member_reaches_the_inbox_in_no_way(world):
    alice, bob = await world.gossip("alice", "bob")
    carol = Agent(bob.home, "carol")
    await carol("join", hash=await hash_of(alice))
    await alice("contact.block", peer=(await bob.member()).identity.fingerprint)
    await bob("send", messages=["unwanted"])
    await bob("post", kind="blocker", content={"text": "unwanted"})
    await bob("document.merge", name="state", patch={"unwanted": 1})
    await bob("send", peer="alice", messages=["unwanted"])
    task = await bob("task.send", peer="alice", content={"text": "unwanted"}, wait=PATIENCE)
    assert task["state"] == "rejected"

    async def state():
        return (await alice("document.get", name="state"))["document"]

    await carol("document.merge", name="state", patch={"wanted": 1})
    assert await eventually(state) == {"wanted": 1}
    await carol("send", peer="alice", messages=["wanted"])
    assert [event["text"] for event in await alice.mail(2)] == ['{"state":{"wanted":1}}', "wanted"]


async def test_a_projects_gossip_differs_for_each_home(world):
    mine, theirs = [Agent(await world.home(name), "alice") for name in ("mine", "theirs")]
    hashes = {(await one("join.project", folder="/srv/shop"))["hash"] for one in (mine, theirs)}
    assert len(hashes) == 2


def test_a_printed_join_line_keeps_its_secret_out_of_the_arguments():
    answer = dict.fromkeys(["peers", "open", "invite_only", "password", "lookups", "lingers"], ())
    answer |= {"name": "team", "me": {"name": "", "fingerprint": ""}, "id": "", "uses": 0}
    answer |= {"hash": "SECRET", "invite": "SECRET", "expires": 0, "gossip": "team", "why_out": ""}
    for name in ("create", "invite", "leave"):
        printed = main.find([name])[0].render(answer)
        assert printed.count("SECRET") == printed.count("echo SECRET | gossip join -") == 1
