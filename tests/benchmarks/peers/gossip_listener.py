"""Times COUNT broadcasts that each hold the moment at which their client began to send."""

import sys
import time

from node import say

from gossip.actors.client.blocking import Client
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.inbox import ReadInbox

client, mail, delays = Client(sys.argv[1], Caller(name=sys.argv[2])), {"loan": []}, []
say(ready=True)
while len(delays) < int(sys.argv[3]):
    mail = client.call(ReadInbox(wait=60, stream=True, confirm=mail["loan"]))
    now = time.monotonic()
    delays += [now - float(e["text"]) for e in mail["events"] if e["kind"] == "broadcast"]
say(delays=delays)
