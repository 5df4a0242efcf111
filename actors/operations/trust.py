"""Trusting keys, granting them capabilities, and the check that workers make."""

import os
from functools import partial

from attrs import evolve

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.mail.refusal_notices import (
    StandingChanged,
)
from gossip.actors.mail.views import named
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import trust
from gossip.actors.store.actor import Transact
from gossip.actors.store.trust import Known
from gossip.protocol.control.answers.parts import Named
from gossip.protocol.control.answers.trust import (
    AllowedPeers,
    Distrusted,
    GrantView,
    Hearing,
    Permission,
    RevokedGrants,
    TrustList,
)
from gossip.protocol.control.operations.trust import (
    MACHINE,
    AddGrant,
    AllowPeers,
    CheckPermission,
    DistrustKey,
    ListTrust,
    PinPeer,
    RevokeGrants,
    SetHearing,
    TrustKey,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import check_name
from gossip.protocol.keys.trust import Capability, Grant, Standing

MAX_BUDGET = 100_000
_EXEC = "exec"  # a worker that runs a command of its own, which nothing keeps from writing
_SAFE_MODE = "safe mode is on, so no worker that may write runs here"


async def parties(call: Call, peer: str, machine: bool = False) -> tuple[bytes, Known]:
    """The caller's key, and the other key that it names, or else that key's machine."""
    me = await addressing.identity(call.home, call.caller)
    label = MACHINE + peer.removeprefix(MACHINE) if machine else peer
    if label.startswith(MACHINE) and not machine:
        raise Refusal("that is a machine, and this takes one key; see `gossip peers`")
    other = await addressing.known(call.home, call.caller, label)
    if other.fingerprint == me.fingerprint:
        raise Refusal(f"you are {me.name}; name another key")
    return me.key, other


async def refuse_blocked(home: Home, me: bytes, peer: str) -> None:
    if await home.transact(trust.standing, me, peer) is Standing.BLOCKED:
        raise Refusal(f"that key is blocked; run `gossip contact unblock {peer}`")


async def _unblocked(call: Call, peer: str, machine: bool = False) -> tuple[bytes, Known]:
    me, other = await parties(call, peer, machine)
    await refuse_blocked(call.home, me, other.fingerprint)
    return me, other


@handles(TrustKey)
async def add(call: Call, request: TrustKey) -> Named:
    me, other = await _unblocked(call, request.peer, request.machine)
    other = evolve(other, name=check_name(request.name)) if request.name else other
    await call.home.transact(trust.set_standing, me, other, Standing.TRUSTED, call.home.clock())
    await call.home.transact(trust.forget_revoked, me, other.fingerprint)
    call.home.announce(StandingChanged())
    call.home.bell.ring()
    return named(other)


@handles(DistrustKey)
async def remove(call: Call, request: DistrustKey) -> Distrusted:
    me, other = await parties(call, request.peer, request.machine)
    was_trusted, revoked = await call.home.transact(trust.distrust, me, other)
    call.home.announce(StandingChanged())
    if await call.home.transact(trust.standing, me, other.fingerprint) is Standing.TRUSTED:
        raise Refusal(
            f"{other.name or other.fingerprint} is still trusted, because its machine is; run "
            f"`gossip trust remove {other.fingerprint} --machine`, or block this one key"
        )
    if other.is_machine and await call.home.transact(trust.is_allowed, me, other.fingerprint):
        raise Refusal(
            f"a running worker still allows {other.name or other.fingerprint}; "
            "start it again without that --allow-machine"
        )
    if not was_trusted and not revoked:
        raise Refusal(f"{other.name or other.fingerprint} is not trusted; see `gossip trust list`")
    return {**named(other), "revoked": revoked}


@handles(ListTrust)
async def list_(call: Call, _: ListTrust) -> TrustList:
    me, now = (await addressing.identity(call.home, call.caller)).key, call.home.clock()
    trusted = await call.home.transact(trust.with_standing, me, Standing.TRUSTED)
    return await call.home.transact(
        lambda db: {
            "trusted": [named(k) for k in trusted if not k.is_machine],
            "machines": [named(k) for k in trusted if k.is_machine],
            "blocked": [named(k) for k in trust.with_standing(db, me, Standing.BLOCKED)],
            "grants": [grant_view(grant, now) for grant in trust.grants(db, me)],
            "hears": "trusted" if trust.is_guarded(db, me) else "everyone",
        }
    )


@handles(SetHearing)
async def hear(call: Call, request: SetHearing) -> Hearing:
    me = await addressing.identity(call.home, call.caller)
    await call.home.transact(trust.set_guarded, me.key, request.only_trusted)
    call.home.announce(StandingChanged())
    return {"hears": "trusted" if request.only_trusted else "everyone"}


def grant_view(grant: Grant, now: float) -> GrantView:
    return {
        "name": grant.name,
        "fingerprint": grant.fingerprint,
        "capability": grant.capability.value,
        "expires": round(grant.expires, 3),
        "budget": grant.budget,
        "used": grant.used,
        "state": "revoked" if grant.is_revoked else str(grant.flaw(now) or "live"),
    }


@handles(AddGrant)
async def grant(call: Call, request: AddGrant) -> GrantView:
    capability, ttl, budget = request.capability, request.ttl, request.budget
    if not 0 < budget <= MAX_BUDGET or not 0 < ttl < 1e10:
        raise Refusal(f"a grant needs a time to live, and a budget from 1 to {MAX_BUDGET}")
    (me, other), now = await _unblocked(call, request.peer), call.home.clock()
    await call.home.transact(trust.grant, me, other, capability, now + ttl, budget)
    held = await call.home.transact(trust.grants, me, other.fingerprint)
    return next(grant_view(grant, now) for grant in held if grant.capability is capability)


@handles(RevokeGrants)
async def revoke(call: Call, request: RevokeGrants) -> RevokedGrants:
    me, other = await parties(call, request.peer)
    revoked = await call.home.transact(trust.revoke, me, other.fingerprint, request.capability)
    if not revoked:
        raise Refusal("there is no such grant; see `gossip grant list`")
    standing = await call.home.transact(trust.standing, me, other.fingerprint)
    return {**named(other), "revoked": revoked, "trusted": standing is Standing.TRUSTED}


@handles(AllowPeers)
async def allow(call: Call, request: AllowPeers) -> AllowedPeers:
    write = request.write
    home, holder = call.home, os.urandom(8).hex()
    write = write or request.label == _EXEC
    if write and await home.transact(trust.in_safe_mode):
        raise Refusal(f"{_SAFE_MODE}; end it with `gossip security leave-safe-mode`")
    me = await addressing.identity(home, call.caller)
    found = [await addressing.known(home, call.caller, peer) for peer in request.peers]
    end = Transact(partial(trust.discharge, holder=holder))
    call.connection.on_disconnect[holder] = partial(home.store.nudge, end)
    await home.transact(trust.enlist, holder, me.key, request.label[:64], write, found)
    return {"worker": me.name, "peers": [named(peer) for peer in found]}


@handles(PinPeer)
async def pin(call: Call, request: PinPeer) -> Named:
    return named(await addressing.known(call.home, call.caller, request.peer))


@handles(CheckPermission)
async def check(call: Call, request: CheckPermission) -> Permission:
    me, now = await addressing.identity(call.home, call.caller), call.home.clock()
    may_write = request.write or request.capability is Capability.WORK
    if may_write and await call.home.transact(trust.in_safe_mode):
        return {"allowed": False, "reason": "safe mode", "refusal": _SAFE_MODE}
    peer, use = request.peer, request.use or os.urandom(8).hex()
    denial = await call.home.transact(
        lambda db: trust.check(
            db, me.key, peer, request.capability, use, now, trust.is_among(db, peer, request.allow)
        )
    )
    if denial:
        return {"allowed": False, "reason": denial.reason.value, "refusal": str(denial)}
    return {"allowed": True, "reason": None, "refusal": None}
