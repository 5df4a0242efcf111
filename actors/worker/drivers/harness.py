"""`gossip work --harness` and `--acp`: a coding harness, with nobody at it."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from gossip.actors.confinement.launch import Launch
from gossip.actors.worker import lending, records
from gossip.actors.worker.driver import CannotWork, Job, Outcome, Spent, Unfit
from gossip.actors.worker.harnesses import provider_errors, version
from gossip.actors.worker.harnesses.acp import Acp
from gossip.actors.worker.harnesses.adapter import Adapter, Request
from gossip.actors.worker.harnesses.claude import Claude
from gossip.actors.worker.harnesses.codex import Codex
from gossip.actors.worker.harnesses.conversation import Conversation, Stalled, Unpriced
from gossip.actors.worker.harnesses.copilot import Copilot
from gossip.actors.worker.harnesses.events import Failed, Limited, OverBudget, Succeeded
from gossip.actors.worker.harnesses.gemini import Gemini
from gossip.actors.worker.harnesses.opencode import Opencode
from gossip.actors.worker.harnesses.opencode2 import Opencode2
from gossip.actors.worker.harnesses.pi import Pi
from gossip.protocol import text
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt

ADAPTERS: Mapping[str, type[Adapter]] = frozendict(
    {
        "claude": Claude,
        "codex": Codex,
        "gemini": Gemini,
        "pi": Pi,
        "opencode": Opencode2,
        "copilot": Copilot,
    }
)
_EARLIER = frozendict({("opencode", 1): Opencode})
ACP = "acp"
_QUESTION = "QUESTION:"
_RESTARTS = 2  # in one turn
_START = 25.0  # for a harness to begin its session; each restart has twice as long

_RERUN = "An earlier run of this was cut short. Check what it did before you repeat any effect."

# Our own words go first, so that a brief cannot be one of the harness's slash commands.
_OPENING = (
    "A task from {initiator}. Your last message is the result, so make it complete. If you cannot "
    f"go on without an answer, start that message with {_QUESTION} and ask."
)
_REPLY = "{initiator} replies, and your last message is again the whole result:\n\n{said}"
_GO_ON = "You were interrupted. Your edits are in place. Go on from where you stopped."
_AFTER_RESTART = "\n\nAn earlier try at this was interrupted. Any edits that it made are in place."


class HarnessDriver:
    announces_start = True

    def __init__(self, harness: str, model: str = "", write: bool = False) -> None:
        """The model of `acp` is the agent's command."""
        if harness not in (*ADAPTERS, ACP):
            choices = ", ".join([*ADAPTERS, f"{ACP}:COMMAND"])
            raise Refusal(f"{harness[:32]!r} is no harness: choose from {choices}")
        name, *words = _command(model) if harness == ACP else [harness]
        # Found now, or a task's folder could supply it through a relative entry in PATH.
        if not (program := shutil.which(name)):
            raise Refusal(f"{name} is not on PATH; install it, or choose another harness")
        self.harness, self.model = harness, Path(name).name if harness == ACP else model
        self._program, self._write = [os.path.abspath(program), *words], write
        self._adapter = ADAPTERS.get(harness, Acp)
        self._version: int | None = None

    @classmethod
    def of(cls, spec: str) -> HarnessDriver:
        """From HARNESS[:MODEL] or acp:COMMAND."""
        harness, _, model = spec.partition(":")
        return cls(harness, model)

    @property
    def metering(self) -> Metering:
        return Metering.COST if self._adapter.reports_cost else Metering.TOKENS

    @property
    def live_metering(self) -> Metering:
        return self._adapter.live_metering

    async def check_version(self) -> None:
        if self._version is None and (known := self._adapter.versions):
            said = version.of_package(self.harness, self._program[0], known)
            said = said or await version.ask(self.harness, self._program, known)
            self._version = int(said.partition(".")[0]) if said else known[0]
            self._adapter = _EARLIER.get((self.harness, self._version), self._adapter)

    async def run(self, job: Job) -> Outcome:
        await self.check_version()
        with lending.guarded(job, self._write) as notes:
            outcome = await self._work(job)
        return evolve(outcome, text=text.lines(outcome.text, *notes))

    async def _work(self, job: Job) -> Outcome:
        request, restarts = self._resumed(job) or self._fresh(job), 0
        while True:
            talk = await self._converse(request, job, _START * 2**restarts)
            match talk.ending:
                case Failed() | Stalled() if request.session and not talk.has_replied:
                    request = self._fresh(job)  # the session is gone, or cannot be loaded
                case Stalled() if restarts < _RESTARTS and (talk.has_replied or not talk.session):
                    restarts += 1
                    job.progress(f"{self.harness} fell silent, and was restarted")
                    request = self._resumed(job) or self._fresh(
                        job, _AFTER_RESTART * talk.has_replied
                    )
                case _:
                    return self._outcome(talk)

    def _fresh(self, job: Job, note: str = "") -> Request:
        opening = _OPENING.format(initiator=job.initiator)
        prompt = text.lines(
            opening, job.is_rerun and _RERUN, _attachments(job), "\n" + job.prompt + note
        )
        granted = filter(Path.is_dir, map(Path, job.sandbox.widening.read))
        return Request(
            prompt,
            job.folder,
            self._write,
            self.model,
            version=self._version,
            confined=job.sandbox.is_on,
            readable=(*lending.attachments(job), *granted),
            project=lending.project(job),
        )

    def _resumed(self, job: Job) -> Request | None:
        """Only what is new, so that the provider's cache still holds the rest."""
        session = records.load_session(job.kept) if job.kept else None
        if not session or (session.harness, session.folder) != (self.harness, str(job.folder)):
            return None
        if (session.task, session.turn) == (job.task, job.turn):
            news = _GO_ON
        elif (session.task, session.turn) == (job.task, job.turn - 1):
            news = _REPLY.format(initiator=job.initiator, said=job.said)
        elif session.was_halted:  # and so its subtask has come back as a new task
            news = f"{_GO_ON} The task now reads:\n\n{job.prompt}"
        else:
            return None
        prompt = text.lines(news, _attachments(job))
        return evolve(self._fresh(job), prompt=prompt, session=session.id)

    async def _converse(self, request: Request, job: Job, start: float) -> Conversation:
        job.meter.begin_process()
        max_cost = None if job.meter.price else job.meter.left.cost
        adapter = self._adapter(evolve(request, max_cost=max_cost))
        transcript = records.Transcript(job)
        transcript.add_text("prompt", request.prompt)
        talk = Conversation(adapter, job, transcript, start)
        argv, launch = [*self._program, *adapter.arguments()], self._launch(adapter, job)
        stdin = None if adapter.is_two_way else request.prompt.encode(errors="replace")
        try:
            ended = await launch.converse(argv, stdin, talk.talk, talk.hear_stderr)
        finally:
            if job.kept and talk.session and talk.has_replied:
                was_halted = isinstance(talk.ending, Limited | OverBudget)
                where = str(job.folder), job.task, job.turn
                session = records.Session(self.harness, talk.session, *where, was_halted)
                records.save_session(job.kept, session)
            elif job.kept and request.session and isinstance(talk.ending, Limited):
                records.mark_halted(job.kept)
        talk.stderr = ended.errors.decode(errors="replace")
        if talk.ending is None:
            words = ended.complaint(self.harness) if ended.status else "it ended with no result"
            # A harness that never began has printed nothing but its own complaint.
            talk.ending = Failed(words) if talk.session else provider_errors.classify(words)
        match talk.ending:
            case Failed(reason):
                talk.ending = Failed(text.lines(reason, launch.hints(reason)))
            case Limited(
                Halt.PROVIDER | Halt.LOGIN, words
            ) as limited:  # else the provider answered
                talk.ending = evolve(limited, words=text.lines(words, launch.hints(words)))
        return talk

    def _launch(self, adapter: Adapter, job: Job) -> Launch:
        policy = lending.policy(job, self._write, adapter.environment())
        sessions = job.kept / "sessions" if job.kept else None
        needs = adapter.needs(job.sandbox.user)
        return Launch(job.sandbox, evolve(policy, needs=needs, sessions=sessions))

    def _outcome(self, talk: Conversation) -> Outcome:
        said, name = talk.said.strip(), self.harness
        match talk.ending:
            case Succeeded() if said.startswith(_QUESTION):
                return Outcome(said.removeprefix(_QUESTION).strip(), "ask")
            case Limited(halt, words, until):
                raise CannotWork(halt, f"{name}: {words}", until)
            case Stalled(seconds):
                raise CannotWork(Halt.STALL, f"{name} was silent for {text.age(seconds)}")
            case OverBudget():
                raise Spent("the budget is spent")
            case Unpriced():
                raise Unfit(f"{name} reports no price for its model; give one in config.toml")
            case Failed(reason):
                raise Refusal(reason if reason.startswith(name) else f"{name} failed: {reason}")
        return Outcome(said, stderr=talk.stderr)


def _attachments(job: Job) -> str:
    return "Attached files: " + ", ".join(map(str, job.files)) if job.files else ""


def _command(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise Refusal(f"the ACP agent's command cannot be read: {error}") from None
    if not words:
        raise Refusal("give the ACP agent's command, as in acp:'gemini --acp'")
    return words
