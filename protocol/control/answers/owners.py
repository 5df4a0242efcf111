"""The machines in a gossip, and the outcome of expelling one."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.parts import Named, Noted


class MachineView(TypedDict):
    machine: str  # a fingerprint
    host: str
    members: list[Named]
    owner: bool
    local: bool
    told: NotRequired[bool]  # it has said that it has the new key


class MachineList(TypedDict):
    gossip: str
    machines: list[MachineView]


class EndedTask(TypedDict):
    task: str
    of: str  # this home's side of it
    has_result: bool


class Expulsion(MachineList, Noted):
    expelled: MachineView
    tasks: list[EndedTask]  # those of this home that were open with that machine
    at_relay: bool  # a relay keeps the new key for those who are away
