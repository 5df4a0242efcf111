"""A worker that returns each brief as its result, up to eight at once."""

import queue
import sys
import threading

from node import say

from gossip.cli.client import Client

briefs = queue.SimpleQueue()


def connect():
    return Client(sys.argv[1], {"name": "bob"}, start=False)


def work():
    client = connect()
    for brief in iter(briefs.get, None):
        client.call("task.act", id=brief["task"], verb="result", content={"text": brief["text"]})


for _ in range(8):
    threading.Thread(target=work, daemon=True).start()
say(ready=True)
client, mail = connect(), {"loan": []}
while mail := client.call("inbox", wait=600, stream=True, confirm=mail["loan"]):
    for event in mail["events"]:
        if event.get("verb") == "send":
            briefs.put(event)
