"""`gossip work --exec`: a shell command gets the brief on stdin, and its stdout is the result."""

import os

from gossip.actors.client import caller
from gossip.actors.confinement.launch import Launch
from gossip.actors.programs import process
from gossip.actors.worker import lending
from gossip.actors.worker.driver import CannotWork, Job, Outcome
from gossip.protocol import text
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt


class ShellDriver:
    harness, model, announces_start = "exec", "", True
    metering = live_metering = Metering.NOTHING

    def __init__(self, command: str, confine: bool = False) -> None:
        self._command, self._confine = command, confine

    async def run(self, job: Job) -> Outcome:
        variables = {
            "GOSSIP_TASK": job.task,
            "GOSSIP_WORKER": job.worker,
            "GOSSIP_FROM": job.initiator,
            "GOSSIP_TURN": str(job.turn),
            "GOSSIP_RERUN": "1" if job.is_rerun else "",
            "GOSSIP_FILES": "\n".join(map(str, job.files)),
        }
        argv, brief, hints = process.shell(self._command), job.prompt.encode(), ""
        if self._confine:
            launch = Launch(job.sandbox, lending.policy(job, True, variables))
            with lending.guarded(job, write=True):
                ended = await launch.run(argv, brief, job.progress)
            hints = launch.hints(ended.complaint("")) if ended.status else ""
        else:
            environment = job.environment(caller.outside(os.environ)) | variables
            ended = await process.run(argv, brief, job.folder, environment, job.progress)
        if ended.status == os.EX_TEMPFAIL:
            raise CannotWork(Halt.UNAVAILABLE, ended.complaint("the command"))
        if ended.status:
            raise Refusal(text.lines(ended.complaint("the command"), hints))
        try:
            return Outcome(ended.output.decode(), stderr=ended.errors.decode(errors="replace"))
        except UnicodeDecodeError:
            return Outcome(
                "the output is not text; it is attached", files=(("output", ended.output),)
            )
