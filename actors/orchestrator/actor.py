"""The orchestrator actor: runs a member's plans, with or without a command attending.

Each round takes in what has changed, journals the steps, and only then makes each task agree with
its step. All three can be repeated, so recovery is one more round over every open task.
"""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import trio
from attrs import evolve

from gossip.actors.logs.content import message_of
from gossip.actors.logs.membership import Leave, Membership
from gossip.actors.orchestrator import briefs, requests, views, workers
from gossip.actors.orchestrator.messages import Open, Resume, RunRequest, Unwatch
from gossip.actors.runtime.actor import refusing
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.config import Settings
from gossip.actors.scopes.news import Mail, PresenceChanged, Registered
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import events, legs, receipts, runs
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.tasks.tasks import RUN_CONTEXT, Act, Begin, TaskChanged, Tasks
from gossip.actors.tasks.worker_feed import OFFER
from gossip.protocol import codec
from gossip.protocol.a2a import Part
from gossip.protocol.errors import NotFound, Refusal
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.logs.blob import Blob
from gossip.protocol.logs.entries import ABOUT, PROFILE, RECEIPTS
from gossip.protocol.work import turns
from gossip.protocol.work.availability import Availability
from gossip.protocol.work.record import RunRecord
from gossip.protocol.work.run import Run
from gossip.protocol.work.step import State, Step
from gossip.protocol.work.tasks import KIND, MOVES, Phase, Task, Verb

UNREAD_LIMIT = 120.0
ABANDONED = 24 * 3600.0  # a run that is still for this long loses its crew, until a resume
_EDITS_WAIT = 60.0  # then a subtask moves on without them
_RETRY = 1.0
_CLOCK_CHECK = 60.0  # rests end by the wall clock, and Trio's clock stops while a laptop sleeps


type OrchestratorMessage = Open | RunRequest | Unwatch | TaskChanged | Registered | PresenceChanged


class Orchestrator(ScopedActor[Member, OrchestratorMessage]):
    name = "orchestrator"
    hears = (TaskChanged, Registered, PresenceChanged)

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self._availability = Availability()
        self._runs: dict[str, Run] = {}
        self._recover_at = -math.inf
        self._wake_at = math.inf  # when a rest or a pause may have ended
        self._availability_is_stale = True
        self._touched: set[str] = set()  # tasks to look at in this round
        self._held_back: set[str] = set()  # tasks that wait for a bundle
        self._bodies: set[str] = set()  # tasks whose result is still arriving
        self._overdue: set[str] = set()  # tasks whose edits did not arrive in time
        self._read_by: dict[str, float] = {}  # by task, soonest first

    def stop(self) -> None:
        member = self.scope
        if member.key not in member.node.members:  # it has left, and its crews obey nobody else
            for spawned in (spawned for run in self._runs.values() for spawned in self._crew(run)):
                member.home.address(Membership).offer(Leave(spawned))

    def deadline(self) -> float:
        if self._recover_at < math.inf:
            return self._recover_at
        unread = next(iter(self._read_by.values()), math.inf)
        ends = [self._wake_at, *(run.dismiss_at for run in self._runs.values())]
        return min(unread, self._availability.poll_deadline(), *ends) if self._runs else math.inf

    async def on_deadline(self) -> None:
        self._availability_is_stale = True
        await self.handle_batch([])

    async def handle_batch(self, batch: list[OrchestratorMessage]) -> None:
        asked = [message for message in batch if isinstance(message, Request)]
        pending: list[requests.Pending] = []
        for message in batch:
            self._note(message)
        try:
            if self._recover_at < math.inf:
                await self._recover()
            if not self._runs and not asked:
                self._touched.clear()
                return
            await self._survey()
            known = await self._hear_tasks()
            for request in asked:
                with refusing(request):
                    pending.append(await self._apply(request))
            await self._journal()
            for answer in pending:
                answer()
            await self._align_tasks(known)
        except Refusal as refusal:  # the disk is full, or an actor is restarting
            for request in asked:
                request.reply.fail(refusal)
            self._recover_at = trio.current_time() + _RETRY

    def _note(self, message: OrchestratorMessage) -> None:
        match message:
            case TaskChanged(id):
                self._touched.add(id)
            case Registered(subject, author) if subject == OFFER:
                self._availability.unresponsive.pop(fingerprint(author), None)
                self._availability_is_stale = True
            case Registered(subject, author) if subject == RECEIPTS:
                self._availability_is_stale |= (
                    fingerprint(author) in self._availability.unresponsive
                )
            case Registered(subject):
                self._availability_is_stale |= subject in (PROFILE, ABOUT)
            case PresenceChanged():
                self._availability_is_stale = True
            case Unwatch(watcher):
                for run in self._runs.values():
                    run.disconnect(watcher)
                self.scope.bell.ring()

    async def _recover(self) -> None:
        member, before = self.scope, self._runs
        self._runs = {}
        for id in await member.transact(runs.open_ids, member.row):
            run = await self._load(id)
            if id in before:
                run.watchers, run.verifier = before[id].watchers, before[id].verifier
            for step in run.scheduler.by_task.values():
                if not step.state.final:
                    self._availability.allow_grace(step.worker)
                    run.tasks.add(step.task)
            self._touched |= run.tasks
        self._touched.update(await member.transact(legs.open_ids, member.row))
        self._recover_at, self._availability_is_stale = math.inf, True

    async def _load(self, id: str) -> Run:
        member = self.scope
        found = await member.transact(runs.find, member.row, id)
        if not found:
            raise NotFound(f"there is no run {id}; see `gossip runs`")
        self._runs[id] = self._run(found[0], await member.transact(runs.steps, id))
        return self._runs[id]

    def _run(self, record: RunRecord, steps: list[Step]) -> Run:
        return Run(record, steps, self._availability, _new_task_id, self.scope.home.clock)

    async def _survey(self) -> None:
        if not self._availability_is_stale:
            return
        member, availability, now = self.scope, self._availability, trio.current_time()
        overdue = [task for task, at in self._read_by.items() if at <= now]
        availability.unresponsive = await member.transact(
            self._unread, [*availability.unresponsive.values(), *overdue]
        )
        for task in overdue:
            del self._read_by[task]
        availability.handle_survey(await workers.survey(member), now)
        self._availability_is_stale = False
        for run in self._runs.values():
            run.update_workers()

    def _unread(self, db: Db, ids: list[str]) -> dict[str, str]:
        """By worker, a task of which it has not read our last leg."""
        member = self.scope
        found: dict[str, str] = {}
        for task in records.load(db, member.row, set(ids)).values():
            if task.pending or task.verb is Verb.SEND or not MOVES[task.verb].by_worker:
                said = legs.of(db, member.node.row, member.key, task)
                for ours in [leg for leg in said if leg.author == member.key][-1:]:
                    for delivery in receipts.deliveries(db, member.node.row, ours):
                        found |= (
                            {} if delivery.status == "read" else {delivery.fingerprint: task.id}
                        )
        return found

    async def _hear_tasks(self) -> dict[str, Task]:
        member = self.scope
        if not self._touched:
            return {}
        known = await member.transact(records.load, member.row, self._touched)
        for task in known.values():
            id = task.brief.context_id.removeprefix(RUN_CONTEXT)
            if not task.is_worker and (run := self._runs.get(id)):
                run.tasks.add(task.id)
                if self._has_arrived(run, task):
                    run.hear(task, self._read)
        return known

    def _has_arrived(self, run: Run, task: Task) -> bool:
        """A long result or a stopped turn counts once what later briefs will carry is here."""
        home = self.scope.home
        body = briefs.body_of(task.result) if task.phase is Phase.VERDICT else None
        edits = briefs.patch_of(task.said.parts) if task.verb is Verb.FAIL and task.said else None
        blob = body or edits
        if blob is None or home.blobs.has(blob.hash) or task.id in self._overdue:
            self._overdue.discard(task.id)
            return True
        if body and body.size > (limit := home.config.of(Settings).max_body_mib) << 20:
            run.scheduler.handle_failure(task.id, f"the result is over {limit} MiB")
        elif task.id not in self._bodies:
            self._bodies.add(task.id)
            wait = math.inf if body else _EDITS_WAIT
            self.nursery.start_soon(self._await_blob, run, task.id, blob.hash, wait)
        return False

    async def _await_blob(self, run: Run, task: str, hash: str, wait: float) -> None:
        async def is_over() -> bool:
            return self.scope.home.blobs.has(hash) or task not in run.tasks

        if not await self.scope.home.bell.until(is_over, wait):
            self._overdue.add(task)
        self._bodies.remove(task)
        self.mailbox.nudge(TaskChanged(task))

    def _read(self, parts: Sequence[Part]) -> str:
        return b"".join(islice(briefs.whole(self.scope.home, parts), 1)).decode(errors="replace")

    async def _apply(self, request: Open | RunRequest) -> requests.Pending:
        if isinstance(request, Open):
            await self._open(request)
            answer: requests.Pending = partial(request.reply.give, None)
        else:
            if request.run not in self._runs:
                (await self._load(request.run)).update_workers()
            self._runs[request.run].advance()
            answer = await requests.apply(self.scope, self._runs[request.run], request)
        if isinstance(request, Open | Resume):  # they may have brought new workers
            self._availability_is_stale = True
            await self._survey()
        return answer

    async def _open(self, request: Open) -> None:
        steps = await requests.first_steps(self.scope, request)
        run = self._run(request.record, steps)
        await self.scope.transact(runs.forget_old, self.scope.row)
        run.unsaved = dict(run.scheduler.steps)
        run.watchers.add(request.watcher)
        self._runs[run.record.id] = run

    async def _journal(self) -> None:
        member = self.scope
        for run in list(self._runs.values()):
            record, scheduler = run.record, run.scheduler
            run.advance()
            self._check_bundles(run)
            steps, run.unsaved = run.unsaved, {}
            if steps:
                run.tasks.update(step.task for step in steps.values() if step.task)
                self._touched |= {step.task for step in steps.values()}
                self._touched.update(run.dropped)
                run.dropped.clear()
            is_idle = run.finished or (scheduler.stalled and not record.pause)
            idled = is_idle and (not run.was_idle or (run.finished and bool(steps)))
            record.unseen |= idled
            run.was_idle = is_idle
            is_over = run.finished and not run.tasks
            will_go_on = record.pause and record.pause.until  # a weekly limit is a long wait
            await self._keep_crew(run, is_over, is_busy=bool(steps or run.watchers or will_go_on))
            notify = record.unseen and not record.notice and not run.watchers and views.notice(run)
            is_moot = record.notice and (run.watchers or not views.notice(run))
            if steps or notify or is_moot or run.saved != (codec.encode(record), is_over):
                record.notice = await member.transact(
                    self._save, run, steps, not is_over, notify or ""
                )
                run.saved = codec.encode(record), is_over
                member.bell.ring()
            if notify:
                member.announce(Mail())
            if is_over and not run.watchers:
                del self._runs[record.id]
        left = min((run.wake_at for run in self._runs.values()), default=math.inf)
        left -= member.home.clock()
        self._wake_at = trio.current_time() + min(left, _CLOCK_CHECK) if left < math.inf else left

    async def _keep_crew(self, run: Run, is_over: bool, is_busy: bool) -> None:
        if not (crew := self._crew(run)):
            run.dismiss_at = math.inf
        elif not is_over and (is_busy or run.dismiss_at == math.inf):
            run.dismiss_at = trio.current_time() + ABANDONED
        elif is_over or run.dismiss_at <= trio.current_time():
            for spawned in crew:  # their processes end as they leave
                await self.scope.home.address(Membership).ask(Leave(spawned))
            run.dismiss_at = math.inf

    def _check_bundles(self, run: Run) -> None:
        """A blob that no brief has named is soon swept away, and only a command can make it."""
        if branch := run.record.branch:
            blobs = [Blob.of(Part(url=url)) for url in branch.bundles]
            if not all(blob and self.scope.home.blobs.has(blob.hash) for blob in blobs):
                branch.bundled, branch.bundles = "", ()
            run.record.unseen |= run.needs_bundle and not run.verifier

    def _save(self, db: Db, run: Run, steps: dict[str, Step], is_open: bool, notice: str) -> int:
        """Returns the owner's unread notice. It is withdrawn once the owner looks or attends."""
        member, seq = self.scope, run.record.notice
        if notice:
            gossip, now = member.node.row, member.home.clock()
            events.notify(db, gossip, KIND, member.key, member.key, notice, now, [member.row])
            seq = events.last_seq(db)
        elif seq and (run.watchers or not run.record.unseen or not views.notice(run)):
            events.mark_read(db, member.row, [seq])
            seq = 0
        for worker in () if is_open else run.record.crew:
            runs.forget_spawned(db, worker.name)
        runs.save(db, member.row, evolve(run.record, notice=seq), is_open, steps.values())
        return seq

    def _crew(self, run: Run) -> list[Member]:
        crew = {worker.fingerprint for worker in run.record.crew}
        return [m for m in self.scope.node.members.values() if m.identity.fingerprint in crew]

    async def _align_tasks(self, known: dict[str, Task]) -> None:
        member = self.scope
        ids, self._touched, self._held_back = self._touched | self._held_back, set(), set()
        owners = {id: run for run in self._runs.values() for id in ids & run.tasks}
        if missing := owners.keys() - known.keys():
            known |= await member.transact(records.load, member.row, missing)
        requests = [await self._move(run, id, known.get(id)) for id, run in owners.items()]
        async with trio.open_nursery() as nursery:  # together, so that they share commits
            for request in filter(None, requests):
                nursery.start_soon(self._ask, request)
        if any(run.finished and not run.tasks for run in owners.values()):
            await self._journal()

    async def _ask(self, request: Begin | Act) -> None:
        with suppress(Refusal):
            await self.scope.address(Tasks).ask(request)
            return
        self._recover_at = trio.current_time() + _RETRY

    async def _move(self, run: Run, id: str, task: Task | None) -> Begin | Act | None:
        """The leg, if any, that a task lacks."""
        home, step = self.scope.home, run.scheduler.by_task.get(id)
        if step is None or step.state.final:
            self._read_by.pop(id, None)
            return self._close(run, id, task, step)
        if step.state is not State.WORKING:
            self._read_by.pop(id, None)
            return None
        worker = self._availability.candidates[step.worker]
        is_answered = task and task.phase.awaiting and task.revision == step.revision
        if task and (task.pending or not is_answered):
            self._read_by.setdefault(id, trio.current_time() + UNREAD_LIMIT)
            return None
        if run.needs_bundle and not worker.local:
            self._held_back.add(id)
            return None
        terms = turns.as_metadata(run.terms(step))
        if task is None:
            brief = await briefs.brief(home, run.record, step, run.scheduler.steps, worker.local)
            return Begin(worker.key, evolve(brief, metadata=terms), id=id)
        feedback = step.feedback_for(worker.local)
        verb, text = (Verb.ANSWER, step.answer) if step.question else (Verb.REVISE, feedback)
        reply = await briefs.reply(home, run.record, step, text, worker.local)
        return Act(id, verb, evolve(reply, metadata=terms))

    def _close(self, run: Run, id: str, task: Task | None, step: Step | None) -> Act | None:
        if task is None or task.phase.final or task.pending is Verb.CANCEL:
            run.tasks.remove(id)
            return None
        if step is None or step.state is not State.DONE or task.phase is not Phase.VERDICT:
            why = "the run no longer needs this" if step else "this has gone to another worker"
            return Act(id, Verb.CANCEL, message_of([Part(why)]))
        # A local worker answers at once, and a temporary one must not leave before it has.
        if task.pending and task.peer not in self.scope.node.members:
            run.tasks.remove(id)
        return None if task.pending else Act(id, Verb.APPROVE, message_of([Part("")]))


def _new_task_id() -> str:
    return os.urandom(8).hex()
