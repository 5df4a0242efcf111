"""What a home's supervisor exposes, and safe mode, which only ever exposes less."""

from collections.abc import Iterator

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.mail.refusal_notices import StandingChanged
from gossip.actors.operations.contacts import settle
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import contacts, identities, trust
from gossip.actors.store.database import Db
from gossip.protocol import text
from gossip.protocol.control.answers.security import Audit, SafeMode
from gossip.protocol.control.findings import Finding, Level
from gossip.protocol.control.operations.security import EnterSafeMode, LeaveSafeMode, RunAudit
from gossip.protocol.keys.trust import Capability, Grant, Standing


def _among_strangers(home: Home) -> dict[bytes, list[str]]:
    """The names of the open gossips that each identity is in."""
    found: dict[bytes, list[str]] = {}
    for node in home.nodes.values():
        for key in node.members if node.hash.terms.is_open else ():
            found.setdefault(key, []).append(node.name)
    return found


def _live_grants(db: Db, key: bytes, now: float) -> list[Grant]:
    return [grant for grant in trust.grants(db, key) if not grant.flaw(now)]


def _findings(
    db: Db, name: str, key: bytes, open_gossips: list[str], now: float
) -> Iterator[Finding]:
    guarded, flag = trust.is_guarded(db, key), f"--as {name}"
    for gossip in open_gossips:
        what = f"{name} is in the open gossip {gossip}, where strangers read its broadcasts"
        if guarded:
            yield Finding(Level.NOTE, "open-gossip", what, f"gossip leave --in {gossip} {flag}")
        else:
            what += " and can write to its inbox"
            yield Finding(Level.WARNING, "open-gossip", what, f"gossip trust hear trusted {flag}")
    for grant in _live_grants(db, key, now):
        yield Finding(
            Level.WARNING if grant.capability is Capability.WORK else Level.NOTE,
            "grant",
            f"{name} grants {grant.capability.value} to {grant.name or grant.fingerprint}: "
            f"{text.counted(grant.budget - grant.used, 'use')} left",
            f"gossip grant revoke {grant.fingerprint} {grant.capability.value} {flag}",
        )
    if trusted := trust.with_standing(db, key, Standing.TRUSTED):
        what = f"{name} trusts {text.counted(len(trusted), 'key')}, whose tasks its workers run"
        yield Finding(Level.NOTE, "trust", what, f"gossip trust list {flag}")
    for code in contacts.codes(db, key):
        if not code.single_use and not code.flaw(now):
            what = f"whoever has {name}'s permanent invite {code.id[:8]} can become its contact"
            remedy = f"gossip contact revoke {code.id[:8]} {flag}"
            yield Finding(Level.WARNING, "invite", what, remedy)
    for label in trust.writing_workers(db, key):
        what = f"{name} has a worker ({label}) that may write for its peers"
        level = Level.NOTE if trust.in_safe_mode(db) else Level.WARNING
        yield Finding(
            level, "worker", what, "stop it, or use --harness without --write or --unconfined"
        )


@handles(RunAudit)
async def audit(call: Call, _: RunAudit) -> Audit:
    exposed, now = _among_strangers(call.home), call.home.clock()
    return await call.home.transact(
        lambda db: {
            "safe_mode": trust.in_safe_mode(db),
            "findings": [
                finding.view()
                for name, key in identities.keys(db).items()
                for finding in _findings(db, name, key, exposed.get(key, []), now)
            ],
        }
    )


def _tighten(db: Db, name: str, key: bytes, is_exposed: bool, now: float) -> Iterator[str]:
    if is_exposed and not trust.is_guarded(db, key):
        trust.set_guarded(db, key, True)
        yield f"{name} is in an open gossip, so it now hears only from keys that it trusts"
    for grant in _live_grants(db, key, now):
        if grant.capability is Capability.WORK:
            trust.revoke(db, key, grant.fingerprint, grant.capability)
            yield f"ended {name}'s grant of work to {grant.name or grant.fingerprint}"
    for code in contacts.codes(db, key):
        if not code.single_use and not code.flaw(now):
            contacts.revoke_code(db, key, code, now)
            yield f"revoked {name}'s permanent invite {code.id[:8]}"


@handles(EnterSafeMode)
async def enter_safe_mode(call: Call, _: EnterSafeMode) -> SafeMode:
    home = call.home
    exposed, now = _among_strangers(home), home.clock()

    def tighten(db: Db) -> list[str]:
        changes = (
            []
            if trust.in_safe_mode(db)
            else ["workers that may write now refuse every task, and no check runs"]
        )
        trust.set_safe_mode(db, now)
        for name, key in identities.keys(db).items():
            changes += _tighten(db, name, key, key in exposed, now)
        return changes

    changes = await home.transact(tighten)
    home.announce(StandingChanged())
    await settle(home)
    return {"safe_mode": True, "changes": changes}


@handles(LeaveSafeMode)
async def leave_safe_mode(call: Call, _: LeaveSafeMode) -> SafeMode:
    await call.home.transact(trust.set_safe_mode, None)
    return {"safe_mode": False}
