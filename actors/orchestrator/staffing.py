"""Who works on a run: members that its owner names, recruits, and temporary workers."""

from collections.abc import Sequence

from attrs import evolve, frozen

from gossip.actors.membership import Enter, Membership
from gossip.actors.orchestrator.roll import survey
from gossip.actors.scopes import Member
from gossip.actors.store import members, roster, trust
from gossip.actors.store.runs import Head, Hire
from gossip.protocol.errors import Refusal
from gossip.protocol.identity import name_from
from gossip.protocol.plan import Subtask
from gossip.protocol.trust import Standing

MAX_CREW = 32
_RECRUITING = 2.0  # a worker started in the same breath needs a moment to say so


@frozen
class Spawning:
    spawn: tuple[str, ...] = ()  # the HARNESS[:MODEL] workers that MCP tools may start


@frozen
class Staff:
    """Whom a command names."""

    workers: tuple[str, ...] = ()
    spawn: tuple[str, ...] = ()
    write: bool = False
    by_tool: bool = False


async def resolve(member: Member, labels: Sequence[str]) -> list[str]:
    peers = [await member.transact(roster.resolve, member.node.row, label) for label in labels]
    if any(peer.key == member.key for peer in peers):
        raise Refusal(f"you are {member.name}, and cannot be your own worker; see `gossip peers`")
    return list(dict.fromkeys(peer.fingerprint for peer in peers))


async def pin(
    member: Member, subtasks: Sequence[Subtask], vouched: Staff | None, pool: Sequence[str] = ()
) -> tuple[Subtask, ...]:
    """Turn the names of workers into keys. A git run gives whom its owner has `vouched` for."""
    keys = {"": ""}
    for label in {subtask.worker for subtask in subtasks} - {""}:
        [keys[label]] = await resolve(member, [label])
    if vouched and len(keys) > 1:
        candidates, named = await survey(member), await resolve(member, vouched.workers)
        safe = {"", *pool, *named, *(k for k, c in candidates.items() if c.local or c.trusted)}
        for label in (label for label, key in keys.items() if key not in safe):
            raise Refusal(
                f"a git run's checks would run {label}'s code: "
                f"name it with --workers, or run `gossip trust add {label}`"
            )
    return tuple(evolve(s, worker=keys[s.worker]) if s.worker else s for s in subtasks)


async def recruits(member: Member, careful: bool) -> list[str]:
    async def look() -> list[str]:
        able = {k: c for k, c in (await survey(member)).items() if c.recruitable and c.online}
        return [worker for worker, c in able.items() if c.local or c.trusted or not careful]

    if found := await member.node.bell.until(look, _RECRUITING):
        return found
    who = "local or trusted member" if careful or member.node.hash.terms.is_open else "member"
    raise Refusal(
        f"no {who} online is headless or can be woken: "
        "name workers with --workers, start some with --spawn HARNESS, or run `gossip work`"
    )


async def engage(member: Member, head: Head, staff: Staff) -> None:
    """Add the named workers to a head, and a new identity for each one to be spawned."""
    allowed = member.home.config.of(Spawning).spawn
    for spec in (spec for spec in staff.spawn if staff.by_tool and spec not in allowed):
        raise Refusal(
            f"a tool may start only the workers that the user lists as `spawn` in "
            f"{member.home.path / 'config.toml'} ({', '.join(allowed) or 'none'}), "
            f"not {spec[:64]!r}"
        )
    if len(head.crew) + len(staff.spawn) > MAX_CREW:
        raise Refusal(f"a run has at most {MAX_CREW} spawned workers")
    head.pool += await resolve(member, staff.workers)
    head.write |= staff.write
    for spec in staff.spawn:
        name = f"{name_from(spec.partition(':')[0][:16], 'worker')}-{head.id}-{len(head.crew) + 1}"
        _, identity = await member.transact(members.identity, name)
        await enlist(member, name)
        head.crew.append(Hire(name, identity.fingerprint, spec))
        head.pool.append(identity.fingerprint)


async def enlist(owner: Member, name: str) -> Member:
    """Put a temporary worker in its owner's gossip, trusting that owner alone."""
    node, home = owner.node, owner.home
    hired = await home.address(Membership).ask(Enter(node.hash, node.secret, name))
    known = trust.Known(owner.identity.fingerprint, owner.name)
    await home.transact(trust.set_standing, hired.key, known, Standing.TRUSTED, home.clock())
    return hired
