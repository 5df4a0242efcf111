"""As a2a_echo.py: `serve HOME` echoes each task, and `send HOME COUNT` keeps eight in flight.

A connection takes one request at a time, so each side pipelines over eight, from one thread.
"""

import select
import sys
import time

from node import SIZE, say

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from gossip.protocol.control.operations.tasks import ActOnTask, SendTask


def serve(home):
    inbox, *lanes = (Client(home, Caller(name="bob"), WhenAbsent.REFUSE) for _ in range(9))
    say(ready=True)
    mail = {"loan": []}
    while mail := inbox.call(ReadInbox(wait=600, stream=True, limit=8, confirm=mail["loan"])):
        briefs = [event for event in mail["events"] if event.get("verb") == "send"]
        for lane, brief in zip(lanes, briefs, strict=False):
            lane.begin(ActOnTask(id=brief["task"], verb="result", content={"text": brief["text"]}))
        for lane in lanes[: len(briefs)]:
            lane.finish()


def send(home, count):
    idle, busy = [Client(home, Caller(name="alice"), WhenAbsent.REFUSE) for _ in range(8)], []
    brief = {"peer": "bob", "content": {"text": "x" * SIZE}, "approval": False, "wait": 60}
    left, read, began = int(count), [], time.monotonic()
    while left or busy:
        while idle and left:
            busy.append(idle.pop())
            busy[-1].begin(SendTask(**brief))
            left -= 1
        for lane in select.select(busy, [], [])[0]:
            task = lane.finish()
            assert (task["state"], task["result"]) == ("completed", "x" * SIZE)
            read += task["loan"]
            busy.remove(lane)
            idle.append(lane)
    idle[0].call(ConfirmRead(loan=read))
    say(seconds=time.monotonic() - began)


{"serve": serve, "send": send}[sys.argv[1]](*sys.argv[2:])
