"""Listing a gossip's machines, naming owners, and expelling."""

from collections import defaultdict

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.topic import InStep, Topic
from gossip.actors.network.keys import Expel, Keys, NameOwner, Told
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.store import chains, legs, machines, roster, tasks
from gossip.actors.store.database import Db
from gossip.protocol import pasted
from gossip.protocol.control.answers.owners import EndedTask, Expulsion, MachineList, MachineView
from gossip.protocol.control.operations.owners import AddOwner, ExpelMachine, ListMachines
from gossip.protocol.control.operations.trust import MACHINE
from gossip.protocol.errors import Refusal, ShutOut
from gossip.protocol.keys.expulsion import Target, residents_of
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.keys.ownership import RecordId

_MAX_NOTES = 8
_PATIENCE = 3.0  # to learn the roster before a change, and for others to hear of it after


def _check_owned(node: Node) -> None:
    terms, anew = node.hash.terms, "`gossip create`, and give its hash only to those who stay"
    if terms.pair:
        raise Refusal("a conversation with a contact has no owner; use `gossip contact block`")
    if terms.topic:
        raise Refusal(
            f"{node.name} is a topic, which has no owner: whoever knows its string can join. "
            f"Block a key with `gossip contact block`, or start afresh with {anew}"
        )
    if terms.channel:
        raise Refusal(
            f"{node.name} is a channel, which has no owner: whoever knows its secret can join. "
            f"Move to a new secret, or start afresh with {anew}"
        )
    if not terms.owner:
        raise Refusal(
            f"{node.name} was made by gossip 0.1.0, so it has no owner and its key cannot change. "
            f"Start afresh with {anew}"
        )


async def _owner(call: Call) -> Member:
    member = await call.member()
    node = member.node
    _check_owned(node)
    member.check_is_in()
    if not node.keys.is_owner:
        raise Refusal(f"only an owner of {node.name} can do that; `gossip owners` names them")

    async def knows_roster() -> bool:
        return await node.address(Topic).ask(InStep())

    # A machine that has joined unseen would be on no list, and so be put out too.
    if await node.address(Mesh).ask(Neighbours()):
        await node.bell.until(knows_roster, _PATIENCE)
    return member


def _target(db: Db, node: Node, label: str) -> Target:
    """A peer, even one who has left, or a machine's own fingerprint."""
    digits = pasted.unwrap(label).removeprefix(MACHINE)
    met = {each.vouch.key for each in node.keys.residents} | node.keys.machines_in()
    if digits in map(fingerprint, met):
        return Target(digits)
    peer = roster.resolve(db, node.row, label, or_former=True)
    vouch = machines.of(db, node.row, peer.fingerprint)
    return Target(vouch.machine if vouch else "", peer.key)


def _view(node: Node, machine: str, host: str, members: list[roster.Peer]) -> MachineView:
    return {
        "machine": machine,
        "host": host,
        "members": [{"name": peer.name, "fingerprint": peer.fingerprint} for peer in members],
        "owner": machine in node.keys.ownership.owners,
        "local": machine == node.keys.machine.fingerprint,
    }


def _hosts(node: Node) -> dict[str, str]:
    return {each.vouch.machine: each.vouch.host for each in node.keys.residents}


def _machines(db: Db, node: Node) -> list[MachineView]:
    keys, hosts, homes = node.keys, _hosts(node), machines.by_fingerprint(db, node.row)
    members = defaultdict(list)
    for peer in roster.peers(db, node.row):
        members[homes.get(peer.fingerprint, "")].append(peer)
    listed = {*map(fingerprint, keys.ownership.listed), *keys.ownership.owners, *members} - {""}
    views = [_view(node, each, hosts.get(each, ""), members[each]) for each in listed]
    return sorted(views, key=lambda view: (not view["local"], view["host"], view["machine"]))


@handles(ListMachines)
async def list_(call: Call, _: ListMachines) -> MachineList:
    member = await call.member()
    _check_owned(node := member.node)
    if node.keys.is_expelled:  # what it last knew would list it as a member
        raise ShutOut(member.why_out)
    return {"gossip": node.name, "machines": await node.transact(_machines, node)}


@handles(AddOwner)
async def add(call: Call, request: AddOwner) -> MachineList:
    node = (await _owner(call)).node
    machine = (await node.transact(_target, node, request.peer)).machine
    if machine not in [view["machine"] for view in await node.transact(_machines, node)]:
        raise Refusal(f"that machine is not in {node.name}; see `gossip owners`")
    if machine not in node.keys.ownership.owners:
        await _spread(node, await node.address(Keys).ask(NameOwner(machine)))
    return await list_(call, ListMachines())


@handles(ExpelMachine)
async def expel(call: Call, request: ExpelMachine) -> Expulsion:
    member = await _owner(call)
    node, keys = member.node, member.node.keys
    target = await node.transact(_target, node, request.peer)
    its_keys = {*residents_of(keys, target.machine), target.identity} - {b""}
    if target.machine == keys.machine.fingerprint:
        raise Refusal(
            "that is this machine, and a removal takes all of a machine's identities; "
            "for one of them, run `gossip leave --as NAME`"
        )
    if target.machine in keys.ownership.expelled or (
        not target.machine and its_keys <= keys.ownership.banned
    ):
        raise Refusal(f"that machine is already expelled from {node.name}")
    if member.key in its_keys:
        raise Refusal(
            f"{member.name}'s key was on that machine too, so it goes with it; join {node.name} "
            "here under another name, with --as, and expel as that"
        )
    theirs = await node.transact(lambda db: [roster.peer(db, node.row, key) for key in its_keys])
    ended = await node.transact(_open_tasks, [*node.members.values()], its_keys)
    record = await node.address(Keys).ask(Expel(target))
    told, at_relay = await _spread(node, record)
    heard = {each.vouch.machine for each in keys.residents if told.get(each.node)}
    remaining = await node.transact(_machines, node)
    for view in remaining:
        view["told"] = view["local"] or view["machine"] in heard
    members = sorted(filter(None, theirs), key=lambda peer: peer.name)
    expelled = _view(node, target.machine, _hosts(node).get(target.machine, ""), members)
    return {
        "gossip": node.name,
        "expelled": expelled,
        "machines": remaining,
        "tasks": ended,
        "at_relay": at_relay,
        "notes": await node.transact(_elsewhere, [*call.home.nodes.values()], its_keys),
    }


def _open_tasks(db: Db, members: list[Member], peers: set[bytes]) -> list[EndedTask]:
    return [
        {"task": id, "of": member.name, "has_result": bool(task.artifacts)}
        for member in members
        for ids in legs.open_with(db, member.row, peers).values()
        for id, task in sorted(tasks.load(db, member.row, ids).items())
    ]


def _elsewhere(db: Db, nodes: list[Node], keys: set[bytes]) -> list[str]:
    """The other ways in which this home still reaches those keys."""
    return [
        f"{peer.name} is still your contact; to end that, run `gossip contact remove {peer.name}`."
        if node.hash.terms.pair
        else f"{peer.name} is still in {node.name}, which this does not change."
        for node in nodes
        for peer in roster.peers(db, node.row)
        if peer.key in keys and peer.key not in node.members and not node.hash.terms.lobby
    ][:_MAX_NOTES]


async def _spread(node: Node, record: RecordId) -> tuple[dict[bytes, bool], bool]:
    """Wait for a record to be passed on. Returns which nodes have it, and whether a relay has."""

    async def look() -> tuple[dict[bytes, bool], bool]:
        told = await node.address(Keys).ask(Told(record))
        return told, await node.transact(chains.is_at_a_relay, node.row, record)

    async def is_done() -> bool:
        told, at_relay = await look()
        return all(told.values()) and (at_relay or not node.hash.terms.relays)

    await node.bell.until(is_done, _PATIENCE)
    return await look()
