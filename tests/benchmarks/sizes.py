"""Each feature through each interface, at its usual size and at ten times that.

`python -m tests.benchmarks.sizes [CASES]` prints milliseconds, unless a row says otherwise. The
last column is the growth in processor time, of all the processes together, which a busy machine
hardly changes. A job that must touch everything should grow tenfold, and any other not at all.
"""

import json
import os
import random
import sys
import threading
import time
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.documents import MergeDocument
from gossip.protocol.control.operations.history import ListHistory, ShowEvent
from tests.benchmarks.footprint import hook_command
from tests.benchmarks.meter import (
    LONG,
    Meter,
    a2a_caller,
    http_caller,
    open_tui,
    script,
    sentence,
    tool_caller,
)
from tests.benchmarks.rig import isolate, settle, sized
from tests.benchmarks.team_sizes import edits, removal, waiting
from tests.support.relays import serve
from tests.support.runs import plan, work


def restart(agent):
    agent.run("stop")
    agent.run("inbox")


def await_history(agent, count):
    with closing(agent.client()) as client:
        deadline = time.monotonic() + LONG
        while client.call(ListHistory(limit=1))["remaining"] < count - 1:
            assert time.monotonic() < deadline
            settle(count / 500_000)  # nothing announces history


def stored_messages(rig, scale):
    """100,000 unread messages"""
    alice, bob, carol, rng = rig("alice"), rig("bob"), rig("carol"), random.Random(1)
    for agent in (alice, bob, carol):
        agent.configure("retention_per_key_mib = 4096\nretention_mib = 4096")
    hash = alice.json("create")["hash"]
    hook = hook_command(rig, bob, hash)
    alice.run("broadcast", "the needle")
    sender, count = rig.client(alice), max(int(100_000 * scale), 1000)

    def send():
        for _ in range(count // 1000):
            sender.call(SendMessages(messages=[sentence(rng) for _ in range(1000)]))
        [last] = sender.call(SendMessages(messages=["the last"]))["ids"]
        assert sender.call(ShowEvent(id=last, until="stored", wait=LONG))["status"] == "stored"

    yield "send and store each 1,000", rig.ms(send, tries=1, each=count / 1000)
    yield "`inbox`", rig.ms(bob.run, "inbox")
    yield "MCP inbox", rig.ms(tool_caller(rig, bob), "inbox")
    yield "the first hook, which tallies them", rig.ms(hook, tries=1)
    yield "hook", rig.ms(hook)
    yield "`history`", rig.ms(bob.run, "history")
    yield "API history", rig.ms(script(rig, bob).history)
    yield "`status`", rig.ms(bob.run, "status")
    yield "`digest`", rig.ms(bob.run, "digest")
    yield "search that reads it all", rig.ms(bob.run, "history", "--search", "needle", tries=1)
    yield "open the TUI", rig.ms(open_tui, bob, "the last")
    yield "restart", rig.ms(restart, bob)

    def backfill():
        carol.run("join", hash)
        await_history(carol, count)

    yield "a late joiner's backfill", rig.ms(backfill, tries=1)
    yield "peak MiB", rig.peak_mib()


def document(rig, scale):
    """A 100 KB document of 1,000 merges"""
    alice, bob = rig.gossip("alice", "bob")
    client, rng, count = rig.client(alice), random.Random(2), int(1000 * scale)

    def merge():
        for number in range(count):
            patch = {f"k{number % 100}": {str(number): rng.randbytes(45).hex()}}
            client.call(MergeDocument(name="state", patch=patch))

    def join():
        carol.run("join", hash)
        while carol.json("state", "get") != whole:
            settle(0.1)

    yield "each merge", rig.ms(merge, tries=1, each=count)
    yield "`state get`", rig.ms(bob.run, "state", "get", "--json")
    tool = partial(tool_caller(rig, bob), "state")
    yield "MCP get of one value", rig.ms(partial(tool, action="state get", path="/k7/7"))
    yield "API state", rig.ms(script(rig, bob).state)
    yield "restart", rig.ms(restart, bob)
    carol, hash = rig("carol"), alice.json("status")["gossips"][0]["hash"]
    whole = alice.json("state", "get")
    yield "join and get", rig.ms(join, tries=1)
    yield "peak MiB", rig.peak_mib()


def subtasks(rig, scale):
    """A plan of 1,000 subtasks"""
    alice, *workers = rig.gossip("alice", "w0", "w1", "w2", "w3", together=True)
    alice.cwd = rig.folder / "project"  # MCP takes no home folder as its workspace
    alice.cwd.mkdir()
    for worker in workers:
        work(worker, "cat")
    rng = random.Random(3)
    items = [
        {"id": str(n), "brief": sentence(rng), "after": [str(rng.randrange(n))] if n % 3 else []}
        for n in range(int(1000 * scale))
    ]

    def orchestrate():
        running = rig.cli(alice, "orchestrate", plan(alice, *items), "--json")
        assert json.loads(running.communicate()[0])["counts"] == {"done": len(items)}

    yield "each subtask", rig.ms(orchestrate, tries=1, each=len(items))
    yield "peak MiB", rig.peak_mib()
    yield "`task list`", rig.ms(alice.run, "task", "list")
    yield "MCP task list", rig.ms(partial(tool_caller(rig, alice), "task", action="list"))
    yield "API tasks", rig.ms(script(rig, alice).tasks)
    [run] = (each["run"] for each in script(rig, alice).runs())
    yield "`runs`", rig.ms(alice.run, "runs")
    yield "the run's report", rig.ms(alice.run, "orchestrate", "--resume", run, "--report", "r.md")
    tool = partial(tool_caller(rig, alice), "orchestrate", options={"resume": run})
    yield "MCP report", rig.ms(tool)
    yield "API report", rig.ms(script(rig, alice).resume, run)
    yield "A2A ListTasks", rig.ms(a2a_caller(rig, alice, "/peers/w0"), "ListTasks")
    yield "open the TUI", rig.ms(open_tui, alice, "completed")
    yield "restart", rig.ms(restart, alice)


def file(rig, scale):
    """A 100 MiB file"""
    alice, bob = rig.gossip("alice", "bob")
    with (rig.folder / "file").open("wb") as big:
        big.writelines(os.urandom(1 << 20) for _ in range(round(102.4 * scale)))

    def carry():
        task = alice.json("task", "send", "bob", "keep", "--attach", "file")["task"]
        bob.mail()
        bob.run("task", "fetch", task, "--output", "copy")

    yield "send and fetch", rig.ms(carry, tries=1)
    assert (rig.folder / "copy").stat().st_size == (rig.folder / "file").stat().st_size
    yield "peak MiB", rig.peak_mib()


def local_members(rig, scale):
    """50 local members"""
    first, count = rig("first"), max(int(50 * scale), 3)
    hash = first.json("create")["hash"]

    def join():
        for number in range(count - 2):
            rig(f"m{number}", beside=first).call("join", hash=hash)

    yield "each join", rig.ms(join, tries=1, each=count - 2)
    last = rig("last", beside=first)
    hook = hook_command(rig, last, hash)
    yield "`broadcast`", rig.ms(first.run, "broadcast", "hello")
    yield "hook", rig.ms(hook)
    yield "`inbox`", rig.ms(last.run, "inbox")
    yield "`peers`", rig.ms(last.run, "peers")
    yield "MCP peers", rig.ms(partial(tool_caller(rig, last), "look", action="peers"))
    yield "API peers", rig.ms(script(rig, last).peers)
    yield "open the TUI", rig.ms(open_tui, last, "hello")
    yield "peak MiB", rig.peak_mib()
    yield "restart", rig.ms(restart, first)


class _Echo(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def long_text(rig, scale):
    """A 200 KB text"""
    text = os.urandom(int(100_000 * scale)).hex()
    alice, bob = rig.gossip("alice", "bob")

    def echo(call):
        message = {"messageId": os.urandom(8).hex(), "role": "ROLE_USER", "parts": [{"text": text}]}
        assert text in json.dumps(call("SendMessage", message=message))

    def tell():
        assert text in bob.run("show", alice.json("msg", "bob", "-", stdin=text)["id"], "--json")

    yield "`msg` and `show`", rig.ms(tell)
    yield "MCP msg", rig.ms(partial(tool_caller(rig, alice), "msg", peer="bob", text=text))
    yield "API msg", rig.ms(script(rig, alice).msg, "bob", text)
    work(bob, "cat")
    yield "A2A task for `work --exec cat`", rig.ms(echo, a2a_caller(rig, alice, "/peers/bob"))
    origin = rig.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Echo))
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    rig.callback(origin.shutdown)
    url = f"http://127.0.0.1:{origin.server_port}"
    ticket = bob.start("a2a", "expose", "--to", url, "--json").json()["ticket"]
    bridge = http_caller(rig, alice.start("a2a", "connect", ticket, "--json").json(), "/")
    yield "round trip over the bridge", rig.ms(echo, bridge, tries=9)
    yield "peak MiB", rig.peak_mib()


def relay(rig, scale):
    """1,000 messages for a peer that is away"""
    _, url = serve(rig("host"))
    alice, bob, rng, count = rig("alice"), rig("bob"), random.Random(4), int(1000 * scale)
    bob.run("join", alice.json("create", f"--relay={url}")["hash"])
    bob.run("stop")
    sender = rig.client(alice)

    def leave():
        for _ in range(count):
            [last] = sender.call(SendMessages(peer="bob", messages=[sentence(rng)]))["ids"]
        assert sender.call(ShowEvent(id=last, until="carried", wait=LONG))["carried_by"]

    yield "leave each at a relay", rig.ms(leave, tries=1, each=count)
    alice.run("stop")
    yield "start, and collect them all", rig.ms(await_history, bob, count, tries=1)
    yield "peak MiB", rig.peak_mib()


def main():
    isolate("tests.benchmarks.sizes")
    print("| | | As stated | Ten times that | Growth |\n|---|---|--:|--:|--:|", flush=True)
    cases = stored_messages, document, subtasks, file, local_members, long_text, relay
    for case in (edits, waiting, removal, *cases):
        if not sys.argv[1:] or case.__name__ in sys.argv:
            figures = []
            for scale in sized((1, 10), [0.01]):
                with Meter() as rig:
                    figures.append(dict(case(rig, scale)))
            for row, (name, usual) in enumerate(figures[0].items()):
                title, large = "" if row else case.__doc__, figures[-1][name]
                cells = f"{usual.shown:,.1f} | {large.shown:,.1f} | {large.cost / usual.cost:.1f}"
                print(f"| {title} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
