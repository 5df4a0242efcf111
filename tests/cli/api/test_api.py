import io
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import trio

import gossip
from gossip import NotFound, Result, connect, connect_async
from tests.support.processes import PATIENCE

PAGE = (Path(__file__).parents[3] / "docs/python.md").read_text()


@pytest.mark.parametrize(
    "example",
    re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M),
    ids=lambda example: "example",
)
def test_an_example_of_the_manual_runs(agents, example):
    ann = agents("ann")
    command = [sys.executable, "-P", "-W", "error", "-c", example]
    done = subprocess.run(command, env=ann.env, cwd=ann.cwd, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr.decode()) == (0, "")


def test_both_agents_have_the_methods_that_the_manual_lists():
    table = PAGE.partition("## Methods")[2].partition("\n\n`act`")[0]
    for kind in gossip.Agent, gossip.AsyncAgent:
        public = {name for name in vars(kind) if not name.startswith("_")} - {"close"}
        assert public == set(re.findall(r"`(\w+)`", table))


@pytest.fixture
def home(agents):
    home = agents("ann").home
    with connect("ann", home=home) as ann, connect("bob", home=home) as bob:
        bob.join(ann.create()["hash"])
    return home


def test_mail_stays_unread_after_an_exception_and_errors_have_their_kind(home):
    with connect("ann", home=home) as ann, connect("bob", home=home) as bob:
        ann.msg("bob", "once")
        with pytest.raises(KeyError), bob.inbox(wait=PATIENCE) as events:
            events[0]["no such field"]
        with bob.inbox(wait=PATIENCE) as events:
            assert [event["text"] for event in events] == ["once"]
        with bob.inbox() as events:
            assert events == []
        with pytest.raises(NotFound):
            ann.msg("nobody", "hello")


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda ann: ann.msg(None, "private"), gossip.Usage),
        (lambda ann: ann.msg("bob", b"bytes"), gossip.Usage),
        (lambda ann: ann.serve(str, allow="bob"), gossip.Usage),
        (lambda ann: ann.merge_state({"a": {1, 2}}), gossip.Malformed),
        (lambda ann: ann.merge_state({1: "x" * (3 << 20)}), gossip.Refusal),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(tmp_path, mistake, error):
    with connect("ann", home=tmp_path / "home") as ann, pytest.raises(error):
        mistake(ann)
    assert not (tmp_path / "home").exists()


def test_a_failed_save_leaves_the_agent_and_its_files_usable(home):
    with connect("ann", home=home) as ann:
        id = ann.msg("bob", source := io.BytesIO(b"x" * (3 << 20)))["id"]
        with pytest.raises(gossip.Refusal) as kept:
            ann.save(id, "/dev/full")
        assert kept.traceback and not source.closed
        assert [peer["name"] for peer in ann.peers()] == ["bob"]


def test_a_function_gets_and_returns_whole_texts_and_files(home, tmp_path):
    def copy(task):
        task.progress(50)
        return Result(task.brief, task.files) if task.files else 1 / 0

    (tmp_path / "given").write_bytes(data := bytes(range(256)))
    with connect("ann", home=home) as ann, connect("bob", home=home) as bob:
        serving = threading.Thread(target=bob.serve, args=[copy], kwargs={"allow": ["ann"]})
        serving.start()
        task = ann.task("bob", brief := "字" * 100_000, attach=[tmp_path / "given"], wait=PATIENCE)
        assert task["result"] == brief
        assert Path(*ann.fetch(task["task"], tmp_path / "back")).read_bytes() == data
        assert ann.task("bob", "go", wait=PATIENCE)["note"].startswith("ZeroDivisionError")
    serving.join()


async def test_under_trio_a_cancel_reaches_the_serving_function_and_a_wait(home, nursery):
    began, ended = trio.Event(), trio.Event()

    async def hang(task):
        try:
            began.set()
            await trio.sleep_forever()
        finally:
            ended.set()

    async with connect_async("ann", home=home) as ann, connect_async("bob", home=home) as bob:
        nursery.start_soon(lambda: bob.serve(hang, allow=["ann"]))
        id = (await ann.task("bob", "go"))["task"]
        await began.wait()
        with trio.move_on_after(0.05):
            async with ann.inbox(wait=PATIENCE):
                pytest.fail("there is no mail")
        await ann.act(id, "cancel")
        await ended.wait()
        await bob.msg("ann", "not lost to the cancelled wait")
        async with ann.inbox(wait=PATIENCE) as events:
            assert events[-1]["text"] == "not lost to the cancelled wait"
