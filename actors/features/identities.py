"""Listing, making, exporting and importing identities."""

import os

from attrs import field, frozen

from gossip.actors import addressing, callers
from gossip.actors.calls import Call, Json
from gossip.actors.doorkeeper import StandingChanged
from gossip.actors.features.contacts import settle
from gossip.actors.scopes import Feature
from gossip.actors.store import contacts, identities, members, trust
from gossip.actors.store.database import Db
from gossip.actors.store.trust import Known
from gossip.protocol import codec
from gossip.protocol.contacts import Contact
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.identity import Identity, check_name, fingerprint
from gossip.protocol.trust import Standing


@frozen
class _Export:
    """An identity, and whom it knows. Grants stay behind, or their budgets would double."""

    name: str = field(converter=check_name)
    seed: bytes = field(repr=False)
    contacts: list[Contact]
    standings: dict[Standing, list[Known]]
    guarded: bool


async def _views(call: Call) -> list[Json]:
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


async def _view(call: Call, name: str) -> Json:
    for view in await _views(call):
        if view["name"] == name:
            return view
    raise Refusal(f"there is no identity {name}; see `gossip id list`")


async def list_(call: Call) -> Json:
    return {"identities": await _views(call)}


async def show(call: Call, *, name: str | None = None) -> Json:
    """The caller's own is made if it is new, so that there is a fingerprint to hand out."""
    if name:
        return await _view(call, check_name(name))
    name = await callers.identity_name(call.home, call.caller, joining=True)
    await call.home.transact(members.identity, name)
    extra = await callers.on_joined(call.home, call.caller, name)
    return await _view(call, name) | extra


async def create(call: Call, *, name: str, project: str | None = None) -> Json:
    new = Identity(check_name(name), os.urandom(32))

    def save(db: Db) -> None:
        if new.name in identities.keys(db):
            raise Refusal(f"there is already an identity {new.name}; act as it with --as")
        identities.add(db, new)
        if project:
            identities.set_project(db, project, new.name)

    await call.home.transact(save)
    return await _view(call, new.name)


async def use(call: Call, *, name: str | None, project: str) -> Json:
    """Make an identity a project's own, or with no name leave the project without one."""
    chosen = (await _view(call, check_name(name)))["name"] if name else None
    await call.home.transact(identities.set_project, project, chosen)
    return {"name": chosen, "project": project}


async def export(call: Call, *, name: str | None = None) -> Json:
    name = name or (await addressing.identity(call.home, call.caller)).name
    view = await _view(call, check_name(name))

    def gather(db: Db) -> _Export:
        me = members.identity(db, view["name"])[1]
        standings = {standing: trust.with_standing(db, me.key, standing) for standing in Standing}
        known = contacts.of(db, me.key)
        return _Export(me.name, me.seed, known, standings, trust.is_guarded(db, me.key))

    return view | {"secret": codec.encode(await call.home.transact(gather)).hex()}


async def import_(
    call: Call, *, secret: str, name: str | None = None, project: str | None = None
) -> Json:
    """What this home already knows of a contact or a key is kept."""
    home = call.home
    try:
        given = codec.decode(_Export, bytes.fromhex(secret))
        me = Identity(check_name(name) if name else given.name, given.seed)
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
        if project:
            identities.set_project(db, project, me.name)

    await home.transact(save)
    home.announce(StandingChanged())
    await settle(home)
    return await _view(call, me.name)


FEATURE = Feature(
    operations={
        "id.list": list_,
        "id.show": show,
        "id.create": create,
        "id.use": use,
        "id.export": export,
        "id.import": import_,
    }
)
