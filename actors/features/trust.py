"""Trusting keys, granting them capabilities, and the check that workers make."""

import os
from functools import partial

from attrs import asdict, evolve

from gossip.actors import addressing
from gossip.actors.calls import Call, Json
from gossip.actors.doorkeeper import TURNED_AWAY, Doorkeeper, StandingChanged, file_notice
from gossip.actors.lobby import Arrivals, Greeter
from gossip.actors.scopes import Feature, Home
from gossip.actors.store import trust
from gossip.actors.store.actor import Transact
from gossip.actors.store.trust import Known
from gossip.protocol.errors import Refusal
from gossip.protocol.identity import check_name
from gossip.protocol.trust import Capability, Grant, Standing

MAX_BUDGET = 100_000
_EXEC = "exec"  # a worker that runs a command of its own, which nothing keeps from writing
_SAFE_MODE = "safe mode is on, so no worker that may write runs here"


async def parties(call: Call, peer: str) -> tuple[bytes, Known]:
    """The caller's key, and the other key that it names."""
    me = await addressing.identity(call.home, call.caller)
    other = await addressing.known(call.home, call.caller, peer)
    if other.fingerprint == me.fingerprint:
        raise Refusal(f"you are {me.name}; name another key")
    return me.key, other


async def refuse_blocked(home: Home, me: bytes, peer: str) -> None:
    if await home.transact(trust.standing, me, peer) is Standing.BLOCKED:
        raise Refusal(f"that key is blocked; run `gossip contact unblock {peer}`")


async def _unblocked(call: Call, peer: str) -> tuple[bytes, Known]:
    me, other = await parties(call, peer)
    await refuse_blocked(call.home, me, other.fingerprint)
    return me, other


async def add(call: Call, *, peer: str, name: str | None = None) -> Json:
    me, other = await _unblocked(call, peer)
    other = evolve(other, name=check_name(name)) if name else other
    await call.home.transact(trust.set_standing, me, other, Standing.TRUSTED, call.home.clock())
    call.home.announce(StandingChanged())
    call.home.bell.ring()
    return asdict(other)


async def remove(call: Call, *, peer: str) -> Json:
    """Grants go too: nobody who withdraws trust means to leave a worker open to that key."""
    me, other = await parties(call, peer)
    was_trusted, revoked = await call.home.transact(
        lambda db: (
            trust.clear_standing(db, me, other.fingerprint, Standing.TRUSTED),
            trust.revoke(db, me, other.fingerprint),
        )
    )
    if not was_trusted and not revoked:
        raise Refusal(f"{other.name or other.fingerprint} is not trusted; see `gossip trust list`")
    call.home.announce(StandingChanged())
    return asdict(other) | {"revoked": revoked}


async def list_(call: Call) -> Json:
    me, now = (await addressing.identity(call.home, call.caller)).key, call.home.clock()
    return await call.home.transact(
        lambda db: {
            "trusted": [asdict(k) for k in trust.with_standing(db, me, Standing.TRUSTED)],
            "blocked": [asdict(k) for k in trust.with_standing(db, me, Standing.BLOCKED)],
            "grants": [grant_view(grant, now) for grant in trust.grants(db, me)],
            "hears": "trusted" if trust.is_guarded(db, me) else "everyone",
        }
    )


async def hear(call: Call, *, only_trusted: bool) -> Json:
    me = await addressing.identity(call.home, call.caller)
    await call.home.transact(trust.set_guarded, me.key, only_trusted)
    call.home.announce(StandingChanged())
    return {"hears": "trusted" if only_trusted else "everyone"}


def grant_view(grant: Grant, now: float) -> Json:
    return {
        "name": grant.name,
        "fingerprint": grant.fingerprint,
        "capability": grant.capability.value,
        "expires": round(grant.expires, 3),
        "budget": grant.budget,
        "used": grant.used,
        "state": str(grant.flaw(now) or "live"),
    }


async def grant(call: Call, *, peer: str, capability: Capability, ttl: float, budget: int) -> Json:
    if not 0 < budget <= MAX_BUDGET or not 0 < ttl < 1e10:
        raise Refusal(f"a grant needs a time to live, and a budget from 1 to {MAX_BUDGET}")
    (me, other), now = await _unblocked(call, peer), call.home.clock()
    await call.home.transact(trust.grant, me, other, capability, now + ttl, budget)
    held = await call.home.transact(trust.grants, me, other.fingerprint)
    return next(grant_view(grant, now) for grant in held if grant.capability is capability)


async def revoke(call: Call, *, peer: str, capability: Capability | None = None) -> Json:
    me, other = await parties(call, peer)
    revoked = await call.home.transact(trust.revoke, me, other.fingerprint, capability)
    if not revoked:
        raise Refusal("there is no such grant; see `gossip grant list`")
    standing = await call.home.transact(trust.standing, me, other.fingerprint)
    return asdict(other) | {"revoked": revoked, "trusted": standing is Standing.TRUSTED}


async def allow(
    call: Call, *, peers: tuple[str, ...], label: str = "", write: bool = False
) -> Json:
    """A worker starts. Its `--allow` is pinned to keys, which may open tasks until it is gone."""
    home, holder = call.home, os.urandom(8).hex()
    write = write or label == _EXEC
    if write and await home.transact(trust.in_safe_mode):
        raise Refusal(f"{_SAFE_MODE}; end it with `gossip security leave-safe-mode`")
    me = await addressing.identity(home, call.caller)
    found = [await addressing.known(home, call.caller, peer) for peer in peers]
    end = Transact(partial(trust.discharge, holder=holder))
    call.client.farewells[holder] = partial(home.store.nudge, end)
    await home.transact(trust.enlist, holder, me.key, label[:64], write, found)
    return {"peers": [asdict(peer) for peer in found]}


async def check(
    call: Call,
    *,
    peer: str,
    capability: Capability,
    use: str,
    allow: tuple[str, ...] = (),
    write: bool = False,
) -> Json:
    """Whether a worker may run for a fingerprint. `use` names the run, which is charged once."""
    me, now = await addressing.identity(call.home, call.caller), call.home.clock()
    may_write = write or capability is Capability.WORK
    if may_write and await call.home.transact(trust.in_safe_mode):
        return {"allowed": False, "reason": "safe mode", "refusal": _SAFE_MODE}
    denial = await call.home.transact(
        trust.check, me.key, peer, capability, use or os.urandom(8).hex(), now, peer in allow
    )
    if denial:
        return {"allowed": False, "reason": denial.reason.value, "refusal": str(denial)}
    return {"allowed": True, "reason": None, "refusal": None}


FEATURE = Feature(
    operations={
        "trust.add": add,
        "trust.remove": remove,
        "trust.list": list_,
        "trust.hear": hear,
        "trust.allow": allow,
        "trust.check": check,
        "grant.add": grant,
        "grant.revoke": revoke,
    },
    node=(Greeter, Arrivals),
    member=(Doorkeeper,),
    registers={TURNED_AWAY: file_notice},
)
