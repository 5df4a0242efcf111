"""Each feature through each interface, at its usual size and at ten times that.

`python -m tests.benchmarks.sizes [WORDS]` prints milliseconds, unless a row says otherwise.
"""

import http.client
import json
import os
import random
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.benchmarks.exchanges import call_tool, mcp_session
from tests.benchmarks.footprint import hook_command
from tests.benchmarks.rig import Rig, isolate, median_ms, timed
from tests.support.runs import plan, work

_WORDS = [random.Random(n).randbytes(1 + n % 5).hex() for n in range(5000)]


def ms(action, *args, tries=5, **options):
    return median_ms([timed(action, *args, **options) for _ in range(tries)])


def peak_mib(agent):
    status = Path(f"/proc/{agent.call('status')['pid']}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def sentence(rng):
    return " ".join(rng.choices(_WORDS, k=rng.randint(2, 40)))


def stored_messages(rig, scale):
    """100,000 unread messages"""
    alice, bob, carol, rng = rig("alice"), rig("bob"), rig("carol"), random.Random(1)
    for agent in (alice, bob, carol):
        agent.configure("retention_per_key_mib = 4096\nretention_mib = 4096")
    hash = alice.json("create")["hash"]
    hook = hook_command(rig, bob, hash)
    alice.run("broadcast", "the needle")
    sender = rig.client(alice)
    for _ in range(100 * scale):
        last = sender.call("send", messages=[sentence(rng) for _ in range(1000)])["ids"][-1]
    assert sender.call("show", id=last, until="stored", wait=600)["status"] == "stored"
    session = mcp_session(rig, bob)
    yield "inbox", ms(bob.run, "inbox")
    yield "inbox over MCP", ms(lambda: (call_tool(session, "inbox"), session.hear()))
    yield "hook", ms(hook)
    yield "history", ms(bob.run, "history")
    yield "search that reads it all", ms(bob.run, "history", "--search", "needle", tries=1)
    yield "first frame of the TUI", ms(_first_frame, bob)
    yield "restart", ms(lambda: (bob.run("stop"), bob.run("inbox")), tries=3)

    def backfill():
        carol.run("join", hash)
        carol.run("msg", "alice", "here")
        with closing(carol.client()) as client:
            while client.call("history", limit=1)["remaining"] < 100_000 * scale:
                threading.Event().wait(0.1 * scale)

    yield "a late joiner's backfill", ms(backfill, tries=1)
    yield "peak MiB of a supervisor", max(map(peak_mib, (alice, bob, carol)))


def _first_frame(agent):
    with closing(agent.client()) as client:
        next(client.download("watch"))


def document(rig, scale):
    """A 100 KB document and 1,000 merges"""
    alice, bob = rig.gossip("alice", "bob")
    client, rng = rig.client(alice), random.Random(2)

    def merge(number):
        patch = {f"k{number % 100}": {str(number): rng.randbytes(45).hex()}}
        client.call("document.merge", name="state", patch=patch)

    yield "each merge", median_ms([timed(merge, number) for number in range(1000 * scale)])
    yield "state get", ms(bob.run, "state", "get", "--json")
    carol, hash = rig("carol"), alice.json("status")["gossips"][0]["hash"]
    yield "join and get", ms(lambda: (carol.run("join", hash), carol.run("state", "get")), tries=1)
    assert carol.json("state", "get") == alice.json("state", "get")


def subtasks(rig, scale):
    """A plan of 1,000 subtasks"""
    alice, *workers = rig.gossip("alice", "w0", "w1", "w2", "w3", together=True)
    for worker in workers:
        work(worker, "cat")
    rng = random.Random(3)
    items = [
        {"id": str(n), "brief": sentence(rng), "after": [str(rng.randrange(n))] if n % 3 else []}
        for n in range(1000 * scale)
    ]
    yield "each subtask", ms(alice.run, "orchestrate", plan(alice, *items), tries=1) / len(items)
    yield "peak MiB of the supervisor", peak_mib(alice)


def file(rig, scale):
    """A 100 MiB file"""
    alice, bob = rig.gossip("alice", "bob")
    with (rig.folder / "file").open("wb") as big:
        big.writelines(os.urandom(1 << 20) for _ in range(100 * scale))

    def carry():
        task = alice.json("task", "send", "bob", "keep", "--attach", "file")["task"]
        bob.mail()
        bob.run("task", "fetch", task, "--output", "copy")

    yield "send and fetch", ms(carry, tries=1)
    yield "peak MiB of a supervisor", max(peak_mib(alice), peak_mib(bob))


def local_members(rig, scale):
    """50 local members"""
    first, *_, last = rig.gossip(*(f"m{n}" for n in range(50 * scale)), together=True)
    yield "broadcast", ms(first.run, "broadcast", "hello")
    yield "inbox", ms(last.run, "inbox")
    yield "peers", ms(last.run, "peers")
    yield "first frame of the TUI", ms(_first_frame, last)
    yield "restart", ms(lambda: (first.run("stop"), first.run("inbox")), tries=3)
    yield "peak MiB of the supervisor", peak_mib(first)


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


def _poster(rig, listening, path, text):
    connection = http.client.HTTPConnection(urlsplit(listening["url"]).netloc)
    rig.callback(connection.close)
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": text}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    headers = {"Authorization": f"Bearer {listening['token']}", "Content-Type": "application/json"}

    def post():
        connection.request("POST", path, json.dumps(call).encode(), headers)
        assert text[-20:] in connection.getresponse().read().decode()

    return post


def over_http_and_relay(rig, scale):
    """A 20 KB request"""
    text = os.urandom(10_000 * scale).hex()
    alice, bob = rig.gossip("alice", "bob")
    work(bob, "cat")
    served = alice.start("a2a", "serve", "--json").json()
    yield (
        "A2A task over HTTP, to `work --exec cat`",
        ms(_poster(rig, served, "/peers/bob", text), tries=21),
    )

    origin = rig.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Echo))
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    rig.callback(origin.shutdown)
    exposing = bob.start(
        "a2a", "expose", "--to", f"http://127.0.0.1:{origin.server_port}", "--json"
    )
    bridge = alice.start("a2a", "connect", exposing.json()["ticket"], "--json").json()
    yield "round trip over the bridge", ms(_poster(rig, bridge, "/", text), tries=21)

    url = rig("host").start("relay", "serve", "--listen", "127.0.0.1:0", "--json").json()["url"]
    carol, dave = rig("carol"), rig("dave")
    dave.run("join", carol.json("create", f"--relay={url}")["hash"])
    dave.run("stop")

    def deposit():
        sent = carol.json("msg", "dave", "-", stdin=text)
        carol.run("show", sent["id"], "--until", "carried", "--wait", 60)

    yield "msg, and show that a relay has it", ms(deposit)


def main():
    isolate("tests.benchmarks.sizes")
    print("| | | As stated | Ten times that |\n|---|---|--:|--:|")
    for case in (stored_messages, document, subtasks, file, local_members, over_http_and_relay):
        if not sys.argv[1:] or case.__name__ in sys.argv:
            figures = []
            for scale in (1, 10):
                with Rig() as rig:
                    figures.append(dict(case(rig, scale)))
            for row, (name, usual) in enumerate(figures[0].items()):
                title = "" if row else case.__doc__
                print(f"| {title} | {name} | {usual:,.1f} | {figures[1][name]:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
