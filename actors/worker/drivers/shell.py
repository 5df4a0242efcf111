"""`gossip work --exec`: a shell command gets the brief on stdin, and its stdout is the result."""

import os

from gossip.actors.client import caller
from gossip.actors.programs import process
from gossip.actors.worker.driver import CannotWork, Job, Outcome
from gossip.protocol.errors import Refusal
from gossip.protocol.work.budget import Metering
from gossip.protocol.work.rest import Halt


class ShellDriver:
    harness, model, announces_start = "exec", "", True
    metering = Metering.NOTHING

    def __init__(self, command: str) -> None:
        self._command = command

    async def run(self, job: Job) -> Outcome:
        environment = job.environment(caller.outside(os.environ)) | {
            "GOSSIP_TASK": job.task,
            "GOSSIP_WORKER": job.worker,
            "GOSSIP_FROM": job.initiator,
            "GOSSIP_TURN": str(job.turn),
            "GOSSIP_FILES": "\n".join(map(str, job.files)),
        }
        argv = process.shell(self._command)
        ended = await process.run(argv, job.prompt.encode(), job.folder, environment, job.progress)
        if ended.status == os.EX_TEMPFAIL:
            raise CannotWork(Halt.UNAVAILABLE, ended.complaint("the command"))
        if ended.status:
            raise Refusal(ended.complaint("the command"))
        try:
            return Outcome(ended.output.decode(), stderr=ended.errors.decode(errors="replace"))
        except UnicodeDecodeError:
            return Outcome(
                "the output is not text; it is attached", files=(("output", ended.output),)
            )
