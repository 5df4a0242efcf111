"""The cases of `sizes` for the guard, for what waits on the person, and for removal."""

from functools import partial

from tests.benchmarks.meter import open_tui, script, tool_caller
from tests.support.checkouts import Session, fill


def edits(rig, scale):
    """100 uncommitted files of another agent"""
    shop, host, count = fill(rig.folder.resolve() / "shop"), rig("host"), max(int(100 * scale), 1)
    host.run("status")
    ann, bob = rig("ann", beside=host), rig("bob", beside=host)
    for agent in (ann, bob):
        agent.call("join.project", folder=str(shop))
    writer, other = Session(ann, shop), Session(bob, shop)
    write = f"for n in $(seq {count}); do seq $n 200 > src/$n.txt; done"

    def refuse():
        assert "ann" in other.refusal("git stash -u")

    yield "the call that writes them, with its hooks", rig.ms(writer.shell, write, tries=1)
    yield "a shell call, with its hooks", rig.ms(other.shell, "true")
    yield "a refusal", rig.ms(refuse)
    bob.cwd = shop
    yield "`edits`", rig.ms(bob.run, "edits")
    yield "MCP edits", rig.ms(partial(tool_caller(rig, bob), "look", action="edits"))
    yield "API edits", rig.ms(script(rig, bob).edits)


def waiting(rig, scale):
    """100 results that wait for a verdict"""
    ann, bob = rig.gossip("ann", "bob", together=True)
    owner, worker, count = script(rig, ann), script(rig, bob), max(int(100 * scale), 1)
    for id in [owner.task("bob", "Port it")["task"] for _ in range(count)]:
        worker.act(id, "result", "Ported")
    owner.show_task(id, wait=60)
    yield "`waiting`", rig.ms(ann.run, "waiting")
    yield "MCP waiting", rig.ms(partial(tool_caller(rig, ann), "look", action="waiting"))
    yield "API waiting", rig.ms(owner.waiting)
    yield "open the TUI", rig.ms(open_tui, ann, "Ported")
    answer = partial(owner.answer, owner.waiting()[0]["id"], verb="approve")
    yield "API answer", rig.ms(answer, tries=1)


def removal(rig, scale):
    """20 members, of whom one is expelled"""
    owner, _, other = rig.gossip("owner", "lost", "other")
    hash = owner.json("status")["gossips"][0]["hash"]
    for number in range(int(20 * scale) - 3):
        rig(f"m{number}", beside=other).call("join", hash=hash)
    yield "`invite`", rig.ms(owner.run, "invite")
    yield "`expel`", rig.ms(owner.run, "expel", "lost", tries=1)
    yield "`owners`", rig.ms(owner.run, "owners")
    yield "MCP owners", rig.ms(partial(tool_caller(rig, owner), "look", action="owners"))
