"""What happens in the demo. The chat is scripted; the network, work, checks and kill are real."""

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

import trio

from gossip.cli.demo.processes import Agent, Json, Processes, Running
from gossip.cli.tui.feed import follow
from gossip.protocol.control.answers.watch import LiveRun, Sections
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.joining import CreateGossip, GossipTerms, JoinGossip
from gossip.protocol.control.operations.runs import CancelRun, ListRuns
from gossip.protocol.errors import Refusal

HOME = "here"  # the folder of the supervisor that runs the plan
_CALL_OFF = 5.0
_TIME_LIMIT = 120.0  # it takes about ten seconds
_VICTIM, _STUCK = "linus", 600.0  # its turn lasts until it is killed
_PACES = frozendict({"ada": 1.0, "grace": 1.25, "alan": 0.8})


def _script(*args: object) -> str:
    path = Path(__file__).with_name("primes.py")
    return shlex.join([sys.executable, "-I", "-S", str(path), *map(str, args)])


def _plan() -> Json:
    def subtask(id: str, low: int, high: int, *after: str) -> Json:
        brief = "Add up these counts" if after else f"Sieve {low}-{high} million"
        return {"id": id, "brief": brief, "after": after, "check": _script("check", low, high)}

    return {
        "goal": "Count the primes below 6,000,000",
        "subtasks": [
            *(subtask(f"sieve-{n}", n - 1, n) for n in range(1, 7)),
            subtask("low", 0, 3, "sieve-1", "sieve-2", "sieve-3"),
            subtask("high", 3, 6, "sieve-4", "sieve-5", "sieve-6"),
            subtask("total", 0, 6, "low", "high"),
        ],
    }


class Script:
    def __init__(self, processes: Processes, pace: float, tell: Callable[[str], None]) -> None:
        """A worker's turn takes about `pace` seconds. `tell` hears each thing that happens."""
        self._processes, self._pace, self._tell = processes, pace, tell
        here, there = processes.folder / HOME, processes.folder / "there"
        self.lead = Agent("lead", here)
        self._crew = {"ada": Agent("ada", here)}
        self._crew |= {name: Agent(name, there) for name in ("grace", "alan", _VICTIM)}
        self._workers: dict[str, Running] = {}
        self._chat: list[Json] = []
        self._told: set[tuple[str, str]] = set()
        self._killed: Json = {}

    async def meet(self) -> None:
        hosts = self.lead, self._crew[_VICTIM]
        for running in [await self._processes.start(host, "run", "--no-tui") for host in hosts]:
            await running.first_line()
        self._tell("two supervisors are up in a temporary folder")
        hash = (await self.lead.call(CreateGossip(terms=GossipTerms(name="demo"))))["hash"]
        for agent in self._crew.values():
            await agent.call(JoinGossip(hash=hash))

    async def perform(self) -> Json:
        """Returns the run's report, with what was said and who was killed."""
        with trio.move_on_after(_TIME_LIMIT):
            await self._staff()
            try:
                report = await self._orchestrate()
            finally:
                await self._call_off()
            if report["state"] == "done":
                total = report["subtasks"][-1]["result"].strip()
                await self._say(self.lead, None, f"Checked: {total}.")
            sent_back = [step["id"] for step in report["subtasks"] if step["attempts"] > 1]
            return report | {"chat": self._chat, "sent_back": sent_back, "killed": self._killed}
        raise Refusal(f"the demo did not end in {_TIME_LIMIT:g} s; run `gossip doctor`")

    async def _staff(self) -> None:
        await self.lead.await_peers(lambda peers: len(peers) > len(self._crew))
        self._tell(f"lead, {', '.join(self._crew)} have met, over QUIC on loopback")
        for name, agent in self._crew.items():
            await agent.await_peers(lambda peers: len(peers) > len(self._crew))
            command = _script("work", self._pace * _PACES[name] if name in _PACES else _STUCK)
            words = "work", "--exec", command, "--allow", "lead"
            self._workers[name] = await self._processes.start(agent, *words)
        await self._say(self.lead, None, "Primes to count. Who has a sieve?")
        for worker in self._workers.values():
            await worker.first_line()
        await self._say(self._crew["grace"], "lead", "Four of us. Send a million at a time.")
        await self._say(self.lead, "grace", "Sending. I will check every count.")
        await self.lead.await_peers(lambda peers: all(peers[n]["wake"] for n in self._crew))

    async def _say(self, sender: Agent, to: str | None, words: str) -> None:
        """A message counts once each addressee has read it in its own inbox."""
        [id] = (await sender.call(SendMessages(peer=to, messages=[words])))["ids"]
        for reader in (self.lead, *self._crew.values()):
            if reader != sender and to in (None, reader.name):
                await reader.read(id)
        self._chat.append({"from": sender.name, "to": to, "text": words})
        self._tell(f"{sender.name} to {to or 'everyone'}: {words}")
        await trio.sleep(self._pace / 5)

    async def _orchestrate(self) -> Json:
        plan = self._processes.folder / "plan.json"
        await trio.Path(plan).write_text(json.dumps(_plan()))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(follow, str(self.lead.home), Caller(), "", self._observe)
            words = "orchestrate", str(plan), "--workers", ",".join(self._crew)
            report = await (await self._processes.start(self.lead, *words)).first_line()
            nursery.cancel_scope.cancel()
        self._observe({"runs": [cast(LiveRun, report)]})
        return report

    async def _call_off(self) -> None:
        """A run's verifier outlasts its command, and ends only with the run."""
        with trio.move_on_after(_CALL_OFF, shield=True), suppress(Refusal):
            for run in (await self.lead.call(ListRuns()))["runs"]:
                await self.lead.call(CancelRun(run=run["run"]))

    def _observe(self, news: Sections, _: str = "") -> None:
        for step in (step for run in news.get("runs", ()) for step in run["subtasks"]):
            id, worker = step["id"], step["worker"]
            if step["attempts"] > 1 and step["state"] != "failed":
                why = step["reason"].splitlines()[-1] if step["reason"] else "it failed its check"
                self._once(id, "back", f"{id} is sent back to {worker}: {why}")
            if step["state"] == "done":
                self._once(id, "done", f"{id} by {worker} passes: {(step['result'] or '').strip()}")
            if worker == _VICTIM:
                self._killed = self._killed or {"worker": worker, "subtask": id}
        for task in news.get("tasks", ()):
            if task["peer"] == _VICTIM and task["state"] == "working":
                self._workers[_VICTIM].process.kill()
                self._once(_VICTIM, "killed", f"kill -9 {_VICTIM}: its subtask goes to another")

    def _once(self, subject: str, what: str, words: str) -> None:
        if (subject, what) not in self._told:
            self._told.add((subject, what))
            self._tell(words)
