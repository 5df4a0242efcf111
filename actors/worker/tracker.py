"""Keeping track of one turn for its initiator: its actions, what it spends, and how it ended."""

import time
from collections import deque
from functools import partial
from pathlib import Path

from attrs import evolve

from gossip.actors.worker import records
from gossip.actors.worker.daily_cap import DailyCap, tomorrow
from gossip.actors.worker.driver import CannotWork, Driver, Job, Outcome, Unfit
from gossip.actors.worker.meter import Meter
from gossip.actors.worker.settings import WorkerSettings
from gossip.protocol import text
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.errors import Refusal
from gossip.protocol.work import turns
from gossip.protocol.work.budget import Budget, Metering
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.usage import NOTHING, TokenUsage

_ACTIONS_KEPT = 5

type Ending = Outcome | Refusal | OSError


class Tracker:
    def __init__(
        self,
        task: str,
        taken: TakenTurn,
        home: Path,
        driver: Driver,
        settings: WorkerSettings,
        cap: DailyCap,
    ) -> None:
        self.terms = turns.read(turns.TurnTerms, taken["terms"])
        self._peer, self._is_local = taken["fingerprint"], taken["local"]
        self._home, self._driver, self._settings = home, driver, settings
        self._subject = self.terms.subject or task
        self._id = self.terms.id or f"turn {taken['turn']}"
        self._cap = cap
        self._actions: deque[str] = deque(maxlen=_ACTIONS_KEPT)
        self._acted, self._transcript = 0.0, ""
        last = turns.read(turns.TurnReport, taken["report"])  # from before a rest, or a restart
        earlier = last.usage if last.id == self._id else None
        # A peer's own price could make its work free.
        price = settings.price or (self.terms.price if settings.daily_cap.cost is None else None)
        self._meter = Meter(self._left_for, price, earlier, partial(self._cap.charge, self._peer))
        self._has_begun = earlier is not None

    @property
    def time_limit(self) -> float:
        """A run may shorten the limit of another owner's worker, and set that of its own."""
        asked, own = self.terms.timeout, self._settings.time_limit
        return own if not asked else asked if self._settings.temporary else min(asked, own)

    def admit(self) -> None:
        """Refuses a turn that may spend nothing, or whose cost could not be told."""
        metering = self._driver.metering.given(self._meter.price)
        if self._meter.left.cost is not None and metering is not Metering.COST:
            raise Unfit(f"{self._driver.harness} reports no price, and the run has --max-cost")
        if self._meter.left.is_spent:
            raise self.out_of_allowance()

    def begin(self, job: Job) -> Job:
        self._has_begun, kept = True, None
        if self._driver.metering is not Metering.NOTHING:
            kept = records.folder_for(self._home, self._peer, self._subject)
            path = records.transcript_path(kept, job)
            # Another machine is told nothing of this one's folders.
            self._transcript = str(path if self._is_local else path.relative_to(self._home))
        stall = self._settings.stall_seconds
        return evolve(job, progress=self.note, meter=self._meter, kept=kept, stall_seconds=stall)

    def note(self, line: str) -> None:
        if action := text.line(line, 200):
            self._actions.append(action)
            self._acted = time.time()

    def settle(self) -> None:
        """The driver has ended."""
        self._cap.charge_if_uncounted(self._peer, self._meter.usage)

    def out_of_allowance(self) -> CannotWork:
        if self._cap.left(self._peer).is_spent:
            return CannotWork(Halt.DAILY_CAP, "its owner allows you no more today", tomorrow())
        return CannotWork(Halt.BUDGET, "the turn has spent its share")

    def end(self, ending: Ending) -> tuple[Outcome, turns.TurnReport]:
        report = self.report()
        match ending:
            case CannotWork(halt=halt, until=until):
                report = evolve(report, halt=halt, until=min(until or 0, 1e10))
                return Outcome(self._account(ending), "fail"), report
            case Outcome(text=said, stderr=stderr):
                return ending, evolve(
                    report, stderr="" if said.strip() else stderr[-turns.MAX_WORDS :]
                )
        return Outcome(str(ending), "fail"), report

    def _account(self, stop: CannotWork) -> str:
        """The first line is for people. The rest is for whoever goes on with the work."""
        actions = [f"- {action}" for action in self._actions]
        return text.lines(
            text.line(f"{stop.halt.value}: {stop}", 600),
            actions and f"The last actions of {self._driver.harness} were:",
            *actions,
        )

    def report(self) -> turns.TurnReport:
        usage = self._meter.usage if self._has_begun else NOTHING
        action = self._actions[-1] if self._actions else ""
        return turns.TurnReport(self._id, usage, action, self._acted, self._transcript)

    def _left_for(self, usage: TokenUsage) -> Budget:
        return self.terms.allowance.less(usage).within(self._cap.left_for_a_turn(self._peer))
