"""The live screen's one operation. It needs no identity, and changes nothing."""

from gossip.protocol.control.operation import Stream
lazy from gossip.protocol.control.answers.watch import Sections


class Watch(Stream["Sections"], op="watch"):
    """Follow one gossip, named by its hash, until the client hangs up."""

    gossip: str = ""
