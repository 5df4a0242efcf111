import pytest
import trio

from gossip.actors.runtime.supervisor import Budget, Child, GaveUp, Restart, Supervisor


def scripted(name, journal, endings=(), restart=Restart.PERMANENT):
    """A child that ends in each of these ways in turn, and then runs for ever."""
    endings = iter(endings)

    async def run(ready):
        journal.append(f"start {name}")
        ready()
        try:
            ending = next(endings, None)
            if ending == "crash":
                raise RuntimeError(name)
            if ending is None:
                await trio.sleep_forever()
        finally:
            journal.append(f"stop {name}")

    return Child(name, run, restart)


@pytest.mark.parametrize(
    ("restart", "ending", "starts"),
    [
        (Restart.PERMANENT, "return", 2),
        (Restart.PERMANENT, "crash", 2),
        (Restart.TRANSIENT, "return", 1),
        (Restart.TRANSIENT, "crash", 2),
        (Restart.TEMPORARY, "return", 1),
        (Restart.TEMPORARY, "crash", 1),
    ],
)
async def test_every_restart_class_with_every_exit(autojump_clock, restart, ending, starts):
    journal = []
    supervisor = Supervisor("top", scripted("a", journal, [ending], restart))
    with trio.move_on_after(60):
        await supervisor.run()
    assert journal.count("start a") == starts
    assert [child.restarts for child in supervisor.health()] == ([1] if starts == 2 else [])


async def test_children_start_in_order_and_stop_in_reverse(autojump_clock):
    journal = []
    with trio.move_on_after(1):
        await Supervisor("top", *(scripted(name, journal) for name in "abc")).run()
    assert journal == ["start a", "start b", "start c", "stop c", "stop b", "stop a"]


async def test_restarts_back_off_and_then_escalate(autojump_clock):
    budget = Budget(restarts=3, first_delay=1, longest_delay=5)
    with pytest.raises(GaveUp, match="top/a") as failure:
        await Supervisor("top", scripted("a", [], ["crash"] * 9), budget=budget).run()
    assert trio.current_time() == 2 + 4 + 5
    assert isinstance(failure.value.__cause__, RuntimeError)


async def test_a_parent_restarts_a_supervisor_that_gave_up_with_all_its_children(autojump_clock):
    journal = []
    children = scripted("steady", journal), scripted("flaky", journal, ["crash"] * 2)
    inner = Supervisor("inner", *children, budget=Budget(restarts=1))
    with trio.move_on_after(60):
        await Supervisor("top", inner.as_child()).run()
    assert (journal.count("start steady"), journal.count("start flaky")) == (2, 3)
