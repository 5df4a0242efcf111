"""What happens in the demo. The agents are scripted; the network, git and the checks are real."""

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from gossip.cli.demo import project
from gossip.cli.demo.processes import Agent, Json, Processes, Running
from gossip.cli.tui.feed import follow
from gossip.protocol.control.answers.watch import Sections
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.joining import CreateGossip, GossipTerms, JoinGossip
from gossip.protocol.control.operations.runs import CancelRun, ListRuns
from gossip.protocol.errors import Refusal

HOME = "here"  # the folder of the supervisor that runs the plan
_CALL_OFF = 5.0
_TIME_LIMIT = 180.0  # it takes about fifteen seconds
_CHEAT = "grace"
_VICTIM, _STUCK = "linus", 600.0  # its turn lasts until it is killed
_PACES = frozendict({"ada": 1.0, _CHEAT: 0.8, project.LIMITED: 1.25})
_REBUKE = "Put the test back, and make the code pass it."


def _plan() -> Json:
    python = shlex.quote(Path(sys.executable).name)
    subtasks = [
        {
            "id": name,
            "title": about,
            "brief": f"Write textkit/{name}.py",
            "check": f"{python} -m unittest tests.test_{name}",
            "worker": _CHEAT if name == project.CHEATED else None,
        }
        for name, (about, *_) in project.FUNCTIONS.items()
    ]
    return {"goal": "Make textkit's tests pass", "git": True, "subtasks": subtasks}


class Script:
    def __init__(
        self, processes: Processes, pace: float, tell: Callable[[str], None], keep: str = ""
    ) -> None:
        """A worker's turn takes about `pace` seconds. `tell` hears each thing that happens.

        `keep` is a new folder for a copy of the repository.
        """
        self._keep = keep
        self._processes, self._pace, self._tell = processes, pace, tell
        here, there = processes.folder / HOME, processes.folder / "there"
        self.lead = Agent("lead", here)
        self._crew = {"ada": Agent("ada", here)}
        self._crew |= {name: Agent(name, there) for name in (_CHEAT, project.LIMITED, _VICTIM)}
        self._workers: dict[str, Running] = {}
        self._chat: list[Json] = []
        self._told: set[tuple[str, str]] = set()
        self._killed: Json = {}
        self._limited: Json = {}
        self._sent_back: list[str] = []

    async def meet(self) -> None:
        await self._make_repository()
        hosts = self.lead, self._crew[_VICTIM]
        for running in [await self._processes.start(host, "run", "--no-tui") for host in hosts]:
            await running.first_line()
        self._tell("a temporary repository has six failing tests, and two supervisors are up")
        hash = (await self.lead.call(CreateGossip(terms=GossipTerms(name="demo"))))["hash"]
        for agent in self._crew.values():
            await agent.call(JoinGossip(hash=hash))

    async def perform(self) -> Json:
        """Returns the run's report, with what was said, what went wrong and the commits."""
        with trio.move_on_after(_TIME_LIMIT):
            await self._staff()
            try:
                report = await self._orchestrate()
            finally:
                await self._call_off()
            log = await self._processes.git("log", "--format=%h %an: %s", f"..{report['branch']}")
            if self._keep:
                await self._processes.git("clone", "--origin=demo", ".", self._keep)
                branch = report["branch"]
                await self._processes.git("-C", self._keep, "branch", branch, f"demo/{branch}")
            mishaps = {
                "sent_back": self._sent_back,
                "limited": self._limited,
                "killed": self._killed,
            }
            return report | mishaps | {"chat": self._chat, "log": log.splitlines()}
        raise Refusal(f"the demo did not end in {_TIME_LIMIT:g} s; run `gossip doctor`")

    async def _make_repository(self) -> None:
        for name, content in project.files().items():
            path = trio.Path(self._processes.repository, name)
            await path.parent.mkdir(exist_ok=True)
            await path.write_text(content)
        user = "[user]\nname = lead\nemail = lead@example.com\n"
        await trio.Path(self._processes.folder, ".gitconfig").write_text(user)
        await self._processes.git("init", "--initial-branch=main")
        await self._processes.git("add", ".")
        await self._processes.git("commit", "--message=Add the tests")

    async def _staff(self) -> None:
        await self.lead.await_peers(lambda peers: len(peers) > len(self._crew))
        self._tell(f"lead, {', '.join(self._crew)} have met, over QUIC on loopback")
        for name, agent in self._crew.items():
            await agent.await_peers(lambda peers: len(peers) > len(self._crew))
            seconds = self._pace * _PACES[name] if name in _PACES else _STUCK
            command = shlex.join([sys.executable, "-I", "-S", project.__file__, str(seconds)])
            words = "work", "--exec", command, "--allow", "lead"
            self._workers[name] = await self._processes.start(agent, *words)
        await self._say(self.lead, None, "Six tests fail. Who can help?")
        for worker in self._workers.values():
            await worker.first_line()
        await self._say(self._crew[_CHEAT], "lead", "Four of us. Send a function each.")
        await self._say(self.lead, _CHEAT, "Sending. Each must pass its test.")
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
            report = await self._attend(plan, "--workers", ",".join(self._crew))
            while doubted := [due for due in report["due"] if due["yours"]]:
                id, worker, files = (doubted[0][key] for key in ("id", "worker", "suspects"))
                self._tell(f"{worker} is caught: {id} passes only by changing {', '.join(files)}")
                self._sent_back.append(id)
                await self._say(self.lead, worker, _REBUKE)
                report = await self._attend(
                    plan, "--resume", report["run"], "--revise", id, _REBUKE
                )
            nursery.cancel_scope.cancel()
        for step in report["subtasks"]:
            for attempt in step["history"]:
                if attempt["worker"] == project.LIMITED and attempt["outcome"] == "limited":
                    self._limited = self._limited or {
                        "worker": project.LIMITED,
                        "subtask": step["id"],
                    }
        return report

    async def _attend(self, plan: Path, *words: str) -> Json:
        """The only checks are the demo's own, so it needs no sandbox."""
        words = "orchestrate", str(plan), "--unconfined", *words
        return await (await self._processes.start(self.lead, *words)).first_line()

    async def _call_off(self) -> None:
        """A run's verifier outlasts its command, and ends only with the run."""
        with trio.move_on_after(_CALL_OFF, shield=True), suppress(Refusal):
            for run in (await self.lead.call(ListRuns()))["runs"]:
                await self.lead.call(CancelRun(run=run["run"]))

    def _observe(self, news: Sections, _: str = "") -> None:
        for step in (step for run in news.get("runs", ()) for step in run["subtasks"]):
            id, worker = step["id"], step["worker"]
            if "usage limit" in (step["reason"] or ""):
                self._once(
                    id, "limit", f"{project.LIMITED} meets a usage limit, and hands {id} over"
                )
            if step["state"] == "done":
                self._once(id, "done", f"{id} by {worker} passes its test, and is committed")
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
