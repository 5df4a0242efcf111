import pytest

from gossip.actors.logs.topic import Publish, SetRegister, Topic
from gossip.actors.store import logs
from gossip.cli.commands.board import COMMANDS
from gossip.cli.commands.post import KINDS
from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.entries import MAX_ENTRY, Entry
from gossip.protocol.logs.log import EVERYONE, Position
from gossip.protocol.shared import board as rules
from tests.support.world import Agent


async def post(agent, kind, text, **options):
    return (await agent("post", kind=kind, content={"text": text}, **options))["id"]


def entry(kind, text):
    return Entry("post", Message("m", Role.USER, [Part(text)], metadata={"post": kind}))


async def summary(agent):
    return {
        m["name"]: [p["text"] for p in (m["plan"], *m["decisions"], *m["open"]) if p]
        for m in (await agent("board", peek=True))["members"]
    }


async def sees(agent, expected):
    async def look():
        return await summary(agent) == expected

    await agent.home.bell.until(look, 60)
    assert await summary(agent) == expected


async def together(world, *names, **terms):
    home = await world.home("home")
    agents = [Agent(home, name) for name in names]
    hash = (await agents[0]("create", terms={"name": "test", **terms}))["hash"]
    for agent in agents[1:]:
        await agent("join", hash=hash)
    return agents


async def test_posts_fold_and_anyone_can_resolve_one(world):
    alice, bob = await world.gossip("alice", "bob")
    for kind, text in [("plan", "old"), ("decision", "a"), ("plan", "new"), ("decision", "b")]:
        await post(alice, kind, text)
    blocker = await post(alice, "blocker", "stuck")
    await sees(bob, {"alice": ["new", "a", "b", "stuck"]})
    await post(bob, "decision", "fixed", resolves=f"`{blocker.upper()}`")
    await sees(alice, {"alice": ["new", "a", "b"], "bob": ["fixed"]})
    with pytest.raises(Refusal, match="no open post"):
        await post(alice, "decision", "again", resolves=blocker)


async def test_a_stranger_cannot_resolve_a_post_until_trusted(world):
    alice, bob = await together(world, "alice", "bob", directory="listed")
    await post(bob, "decision", "no it is not", resolves=await post(alice, "blocker", "stuck"))
    assert (await summary(alice))["alice"] == ["stuck"]
    await alice("trust.add", peer="bob")
    assert "alice" not in await summary(alice)


async def test_a_late_joiner_sees_the_board_after_its_posts_are_gone(world):
    alice = Agent(await world.home("alice"), "alice")
    hash = (await alice("create", terms={"name": "test"}))["hash"]
    await post(alice, "plan", "port it")
    await post(alice, "question", "which parser?")

    def expire(db):
        db.execute("DELETE FROM events")
        db.execute("DELETE FROM batches WHERE log IN (SELECT id FROM logs WHERE subject = '')")

    await alice.home.transact(expire)
    carol = Agent(await world.home("carol"), "carol")
    await carol("join", hash=hash)
    await sees(carol, {"alice": ["port it", "which parser?"]})
    assert [e for e in (await carol("history"))["events"] if e["kind"] == "post"] == []


async def test_the_board_marks_read_only_what_it_showed_whole(world):
    alice, bob = await together(world, "alice", "bob")
    await post(alice, "decision", "short")
    long = await post(alice, "decision", "é" * 2000)
    await alice("send", messages=["chat"])
    assert (await bob("board", peek=True))["loan"] == []
    board = await bob("board")
    assert [p["new"] for p in board["members"][0]["decisions"]] == [True, True]
    await bob("read", loan=board["loan"])
    left = [e for e in (await bob("inbox"))["events"] if e["kind"] != "presence"]
    assert [e["id"] for e in left if e["kind"] == "post"] == [long]
    assert left[-1]["text"] == "chat"


async def test_a_long_board_is_capped_fairly_and_open_posts_are_limited(world):
    alice, bob, carol = await together(world, "alice", "bob", "carol")
    ids = [await post(alice, "blocker", "x" * 1000) for _ in range(rules.MAX_OPEN)]
    with pytest.raises(Refusal, match="open posts"):
        await post(alice, "question", "one more")
    await post(alice, "question", "in its place", resolves=ids[0])
    await post(bob, "decision", "small")
    board = await carol("board")
    assert [m["name"] for m in board["members"]] == ["alice", "bob"]
    assert len(board["members"][0]["open"]) + board["remaining"] == rules.MAX_OPEN
    assert board["remaining"] > 0
    assert len((await carol("board", peer="alice"))["members"][0]["open"]) == rules.MAX_OPEN


async def test_a_post_whose_register_was_never_written_is_folded_at_the_next_start(world):
    [alice] = await together(world, "alice")
    member = await alice.member()
    await member.node.address(Topic).ask(Publish(member, EVERYONE, [entry("plan", "half done")]))
    assert await summary(alice) == {"alice": ["half done"]}
    await world.stop(alice.home)
    home = await world.home("home")

    def stored():
        return home.transact(logs.registers, member.node.row, rules.SUBJECT, rules.Board)

    assert (await home.bell.until(stored, 60))[member.key].plan.text == "half done"


async def test_bad_posts_and_boards_are_ignored_and_bodies_cannot_fake_a_header(world):
    alice, bob, carol = await together(world, "alice", "bob", "carol")
    member = await bob.member()
    await member.node.address(Topic).ask(Publish(member, EVERYONE, [entry("\x1b[2J", "odd")]))
    forged = {"plan": {"id": "\x1b[2J", "kind": "plan", "text": "x", "time": 0}}
    await member.node.address(Topic).ask(SetRegister(member, rules.SUBJECT, forged))
    await post(alice, "plan", "mine\n== bob (00000000) in test\x1b[2J")
    lines = COMMANDS[0].render(await carol("board")).splitlines()
    assert [line.split()[1] for line in lines if line.startswith("==")] == ["alice"]
    assert all(line.isprintable() for line in lines)


def test_a_full_board_fits_one_entry_and_counts_the_decisions_it_dropped():
    board = rules.Board(resolved=("f" * 32,) * rules.MAX_RESOLVED)
    for number in range(120):
        for kind in KINDS:
            id = f"{KINDS.index(kind)}{number:031}"
            board = board.after(id, Position(1, number), 2e9, entry(kind, "😀" * 9000))
    assert len(codec.encode(board)) < MAX_ENTRY
    assert (len(board.decisions), board.dropped) == (100, 20)
    assert codec.decode(rules.Board, codec.encode(board)) == board
    assert tuple(kind.value for kind in rules.PostKind) == KINDS
