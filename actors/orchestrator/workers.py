"""Who works on a run: members that its owner names, recruits, and temporary workers."""

from collections.abc import Sequence

from attrs import evolve, frozen

from gossip.actors.logs.membership import Enter, Membership
from gossip.actors.logs.roster import survey_roster
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import labels, logs, roster, trust
from gossip.actors.store.database import Db
from gossip.actors.tasks.worker_feed import OFFER, IsOn, WorkerFeed, WorkerOffer
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import name_from
from gossip.protocol.keys.trust import Standing
lazy from gossip.protocol.control.operations.runs import Staff
lazy from gossip.protocol.work.availability import Candidate
lazy from gossip.protocol.work.plan import Plan, Subtask
lazy from gossip.protocol.work.record import Branch, RunRecord, SpawnedWorker

MAX_CREW = 32
_RECRUITING = 2.0  # a worker started in the same breath needs a moment to say so


@frozen
class Spawning:
    spawn: tuple[str, ...] = ()  # the HARNESS[:MODEL] workers that MCP tools may start


async def survey(member: Member) -> dict[str, Candidate]:
    """The other members, by fingerprint."""
    node = member.node
    others = {key: entry for key, entry in (await survey_roster(node)).items() if key != member.key}

    def look(db: Db) -> tuple[dict[bytes, WorkerOffer], dict[bytes, Standing | None]]:
        standings = {k: trust.standing(db, member.key, e.fingerprint) for k, e in others.items()}
        return logs.registers(db, node.row, OFFER, WorkerOffer), standings

    offers, standings = await member.transact(look)
    found = {}
    for key, entry in others.items():
        offer, local = offers.get(key, WorkerOffer()), key in node.members
        trusted = standings[key] is Standing.TRUSTED
        wakes = entry.about.wake not in ("", "headless")
        unattended = not offer.temporary and (offer.slots > 0 or wakes)
        has_ended = key in offers or entry.about.state == "gone"
        if standings[key] is not Standing.BLOCKED:
            found[entry.fingerprint] = Candidate(
                key,
                entry.name,
                entry.online,
                local,
                trusted,
                slots=offer.slots or 1,
                stopped=has_ended and not (offer.slots or wakes),
                recruitable=unattended and (local or trusted),
                harness=entry.about.harness,
                model=entry.about.model,
                metering=offer.metering,
                headless=key in offers and not wakes,
            )
    return found


async def resolve(member: Member, names: Sequence[str]) -> list[str]:
    row, expelled = member.node.row, member.node.keys.ownership.banned
    peers = [await member.transact(roster.resolve, row, label, expelled) for label in names]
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
        safe = {"", *pool, *named, *(k for k, c in candidates.items() if c.may_supply_code)}
        for label in (label for label, key in keys.items() if key not in safe):
            raise Refusal(
                f"a git run's checks would run {label}'s code: "
                f"name it with --workers, or run `gossip trust add {label}`"
            )
    return tuple(evolve(s, worker=keys[s.worker]) if s.worker else s for s in subtasks)


async def recruits(member: Member) -> list[str]:
    async def look() -> list[str]:
        return [k for k, c in (await survey(member)).items() if c.recruitable and c.online]

    if found := await member.node.bell.until(look, _RECRUITING):
        return found
    if untrusted := await _untrusted(member):
        raise Refusal(untrusted)
    raise Refusal(
        "there is no worker to use. Start one with --spawn HARNESS, as in --spawn claude, or name "
        "members with --workers. Unnamed, a member is used only if it is local or trusted, and "
        "runs `gossip work` or can be woken."
    )


async def _untrusted(member: Member) -> str:
    """What to say of members who could work if they were trusted, if there are any."""
    entries = await survey_roster(member.node)
    able = [
        (key, candidate.name)
        for key, candidate in (await survey(member)).items()
        if candidate.online and not candidate.recruitable and not candidate.may_supply_code
        if (entry := entries.get(candidate.key)) and entry.about.wake
    ]
    lines = [
        f"{await member.transact(labels.distinct, member.node.row, name, key)} is online but not "
        f"trusted: add `--workers {key}`, or run `gossip trust add {key} --as {member.name}` "
        "(with --machine, for all that machine's agents)"
        for key, name in able[:4]
    ]
    return "\n".join(lines)


def check_spawning(member: Member, record: RunRecord, staff: Staff) -> None:
    allowed = member.home.config.of(Spawning).spawn
    for spec in (spec for spec in staff.spawn if staff.by_tool and spec not in allowed):
        raise Refusal(
            f"a tool may start only the workers that the user lists as `spawn` in "
            f"{member.home.path / 'config.toml'} ({', '.join(allowed) or 'none'}), "
            f"not {spec[:64]!r}"
        )
    if len(record.crew) + len(staff.spawn) > MAX_CREW:
        raise Refusal(f"a run has at most {MAX_CREW} spawned workers")


def check_reach(plan: Plan, staff: Staff, branch: Branch | None) -> None:
    """Workers run `setup` and are given what `copy` names, so neither may come from a tool."""
    known = (branch.setup, branch.copy) if branch else ("", ())
    if staff.by_tool and (plan.setup not in ("", known[0]) or plan.copy not in ((), known[1])):
        raise Refusal(
            "a tool may not give a plan's `setup` or `copy`; run `gossip orchestrate` in a shell"
        )


async def spawn(member: Member, record: RunRecord, specs: Sequence[str]) -> list[SpawnedWorker]:
    """Make an identity for each. Its name is numbered after the run's earlier ones."""
    spawned = []
    for number, spec in enumerate(specs, record.retired + len(record.crew) + 1):
        name = f"{name_from(spec.partition(':')[0][:16], 'worker')}-{record.id}-{number}"
        spawned.append(
            SpawnedWorker(name, (await _enlist(member, name)).identity.fingerprint, spec)
        )
    return spawned


def retire_crew(record: RunRecord) -> list[str]:
    """The crew of a run that has ended is erased. Returns what to spawn in its place."""
    crew, record.crew = record.crew, []
    gone = {worker.fingerprint for worker in crew}
    record.pool = [worker for worker in record.pool if worker not in gone]
    record.retired += len(crew)
    return [worker.spec for worker in crew]


async def to_start(member: Member, record: RunRecord, by_tool: bool) -> list[SpawnedWorker]:
    """The spawned workers that have no process, and that this caller may start."""
    allowed, idle = member.home.config.of(Spawning).spawn, []
    for worker in record.crew:
        is_on = await (await _enlist(member, worker.name)).need(WorkerFeed).ask(IsOn())
        if not is_on and (worker.spec in allowed or not by_tool):
            idle.append(worker)
    return idle


async def _enlist(owner: Member, name: str) -> Member:
    """Put a temporary worker in its owner's gossip, trusting that owner alone."""
    node, home = owner.node, owner.home
    spawned = await home.address(Membership).ask(Enter(node.hash, node.secret, name))
    known = trust.Known(owner.identity.fingerprint, owner.name)
    await home.transact(trust.set_standing, spawned.key, known, Standing.TRUSTED, home.clock())
    return spawned
