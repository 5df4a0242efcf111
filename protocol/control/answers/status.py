"""The supervisor's own state."""

from typing import TypedDict


class ActorStatus(TypedDict):
    name: str
    running: bool
    restarts: int
    mailbox: int
    children: list[ActorStatus]


class GossipStatus(TypedDict):
    name: str
    hash: str
    members: list[str]  # those of this home
    workers: list[str]  # those of them that `gossip work` is running for
    peers: int
    shut_out: list[str]  # why a removal keeps some or all of those members out


class Status(TypedDict):
    pid: int
    version: str
    home: str
    listen: str
    addresses: list[str]
    gossips: list[GossipStatus]
    actors: list[ActorStatus]
