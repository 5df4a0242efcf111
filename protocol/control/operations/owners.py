"""A gossip's owners, and expelling a machine."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.owners import Expulsion, MachineList


class ListMachines(Operation["MachineList"], op="owners.list", repeatable=True):
    """The machines that are in the gossip, and which of them own it."""


class AddOwner(Operation["MachineList"], op="owners.add", repeatable=True):
    """Let a peer's machine invite and expel too."""

    peer: str


class ExpelMachine(Operation["Expulsion"], op="expel"):
    """Remove a peer's machine for good, and change the key."""

    peer: str
