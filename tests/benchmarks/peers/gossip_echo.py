"""A worker that returns each brief as its result, on eight connections to its supervisor."""

import sys
import threading

from node import say

from gossip.cli.client import Client


def work():
    client, loan = Client(sys.argv[1], {"name": "bob"}, start=False), []
    while True:
        mail = client.call("inbox", wait=600, limit=1, stream=True, confirm=loan)
        loan = mail["loan"]
        for event in mail["events"]:
            if event.get("verb") == "send":
                result = {"text": event["text"]}
                client.call("task.act", id=event["task"], verb="result", content=result)


for _ in range(8):
    threading.Thread(target=work).start()
say(ready=True)
