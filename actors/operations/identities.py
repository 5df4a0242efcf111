"""Listing, making, exporting, importing and deleting identities."""

import os

from attrs import field, frozen

from gossip.actors.control import addressing, callers
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.membership import Leave, Membership
from gossip.actors.mail.refusal_notices import StandingChanged
from gossip.actors.operations.contacts import settle
from gossip.actors.store import contacts, identities, members, trust
from gossip.actors.store.actor import Scrub
from gossip.actors.store.database import Db
from gossip.actors.store.trust import Known
from gossip.protocol import codec
from gossip.protocol.control.answers.identities import (
    ExportedIdentity,
    IdentityList,
    IdentityView,
    ProjectIdentity,
)
from gossip.protocol.control.operations.identities import (
    CreateIdentity,
    DeleteIdentity,
    ExportIdentity,
    ImportIdentity,
    ListIdentities,
    ShowIdentity,
    UseIdentity,
)
from gossip.protocol.errors import Malformed, NotFound, Refusal
from gossip.protocol.keys.contacts import Contact
from gossip.protocol.keys.identity import Identity, check_name, fingerprint
from gossip.protocol.keys.trust import Standing


@frozen
class _Export:
    """An identity, and whom it knows. Grants stay behind, or their budgets would double."""

    name: str = field(converter=check_name)
    seed: bytes = field(repr=False)
    contacts: list[Contact]
    standings: dict[Standing, list[Known]]
    guarded: bool


async def _views(call: Call) -> list[IdentityView]:
    home = call.home
    keys, projects = await home.transact(lambda db: (identities.keys(db), identities.projects(db)))
    nodes = [node for node in home.nodes.values() if not node.hash.terms.pair]
    return [
        {
            "name": name,
            "fingerprint": fingerprint(key),
            "projects": [folder for folder, owner in projects.items() if owner == name],
            "gossips": [node.name for node in nodes if key in node.members],
            "contacts": len(await home.transact(contacts.labels, key)),
        }
        for name, key in keys.items()
    ]


async def _view(call: Call, name: str) -> IdentityView:
    for view in await _views(call):
        if view["name"] == name:
            return view
    raise NotFound(f"there is no identity {name}; see `gossip id list`")


@handles(ListIdentities)
async def list_(call: Call, _: ListIdentities) -> IdentityList:
    return {"identities": await _views(call)}


@handles(ShowIdentity)
async def show(call: Call, request: ShowIdentity) -> IdentityView:
    name = request.name
    if name:
        return await _view(call, check_name(name))
    name = await callers.identity_name(call.home, call.caller, joining=True)
    await call.home.transact(members.identity, name)
    extra = await callers.on_joined(call.home, call.caller, name)
    return {**await _view(call, name), **extra}


@handles(CreateIdentity)
async def create(call: Call, request: CreateIdentity) -> IdentityView:
    new = Identity(check_name(request.name), os.urandom(32))

    def save(db: Db) -> None:
        if new.name in identities.keys(db):
            raise Refusal(f"there is already an identity {new.name}; act as it with --as")
        identities.add(db, new)
        if request.project:
            identities.set_project(db, request.project, new.name)

    await call.home.transact(save)
    return await _view(call, new.name)


@handles(UseIdentity)
async def use(call: Call, request: UseIdentity) -> ProjectIdentity:
    chosen = (await _view(call, check_name(request.name)))["name"] if request.name else None
    await call.home.transact(identities.set_project, request.project, chosen)
    return {"name": chosen, "project": request.project}


@handles(ExportIdentity)
async def export(call: Call, request: ExportIdentity) -> ExportedIdentity:
    name = request.name
    name = name or (await addressing.identity(call.home, call.caller)).name
    view = await _view(call, check_name(name))

    def gather(db: Db) -> _Export:
        me = members.identity(db, view["name"])[1]
        standings = {standing: trust.with_standing(db, me.key, standing) for standing in Standing}
        known = contacts.of(db, me.key)
        return _Export(me.name, me.seed, known, standings, trust.is_guarded(db, me.key))

    return {**view, "secret": codec.encode(await call.home.transact(gather)).hex()}


@handles(ImportIdentity)
async def import_(call: Call, request: ImportIdentity) -> IdentityView:
    home = call.home
    try:
        given = codec.decode(_Export, bytes.fromhex(request.secret))
        me = Identity(check_name(request.name) if request.name else given.name, given.seed)
    except ValueError:
        raise Malformed("the exported identity is damaged; export it again") from None

    def save(db: Db) -> None:
        identities.add(db, me)
        for contact in given.contacts:
            if not contacts.find(db, me.key, contact.fingerprint):
                contacts.save(db, me, contact)
        for standing, peers in given.standings.items():
            for peer in peers:
                if not trust.standing(db, me.key, peer.fingerprint):
                    trust.set_standing(db, me.key, peer, standing, home.clock())
        if given.guarded:
            trust.set_guarded(db, me.key, True)
        if request.project:
            identities.set_project(db, request.project, me.name)

    await home.transact(save)
    home.announce(StandingChanged())
    await settle(home)
    return await _view(call, me.name)


@handles(DeleteIdentity)
async def delete(call: Call, request: DeleteIdentity) -> IdentityView:
    home, view = call.home, await _view(call, check_name(request.name))
    name, key = view["name"], await call.home.transact(identities.key_of, view["name"])
    if not request.force and (held := await home.transact(identities.unfinished, key)):
        raise Refusal(
            f"{name} has {' and '.join(held)}; see to that with --as {name}, "
            "or add --force to lose it"
        )
    await home.transact(identities.forget_contacts, key)
    await settle(home)
    for node in list(home.nodes.values()):
        if member := node.members.get(key):
            await home.address(Membership).ask(Leave(member))
    await home.transact(identities.erase, name, key)
    await home.store.ask(Scrub())
    return view
