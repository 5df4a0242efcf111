"""`gossip work --harness`: a coding harness, with nobody at it."""

import json
import os
import shutil
from collections.abc import Mapping

from attrs import field, frozen

from gossip.actors.client import caller
from gossip.actors.programs import process
from gossip.actors.worker.driver import Job, Outcome
from gossip.protocol import text
from gossip.protocol.errors import Refusal


@frozen
class _Mode:
    words: str
    environment: Mapping[str, str] = field(factory=dict)


@frozen
class _Headless:
    """How to run a harness on a prompt from stdin. It never gets gossip's own MCP tools, with
    which a peer's brief could act as another local identity."""

    words: str
    reading: _Mode
    writing: _Mode


def _opencode(*tools: str) -> _Mode:
    allowed = dict.fromkeys(("read", "grep", "glob", "list", *tools), "allow")
    return _Mode("", {"OPENCODE_PERMISSION": json.dumps({"*": "deny"} | allowed)})


HEADLESS = frozendict(
    {
        "claude": _Headless(
            "-p --strict-mcp-config",
            _Mode("--permission-mode dontAsk --tools Read,Grep,Glob"),
            _Mode("--permission-mode acceptEdits --allowedTools Bash"),
        ),
        "codex": _Headless(
            "exec --skip-git-repo-check -c approval_policy=never"
            " -c mcp_servers.gossip.command=gossip -c mcp_servers.gossip.enabled=false",
            _Mode("--sandbox read-only"),
            _Mode("--sandbox workspace-write"),
        ),
        "gemini": _Headless(
            "--prompt= --skip-trust --allowed-mcp-server-names none",
            _Mode("--approval-mode default"),
            _Mode("--approval-mode auto_edit --allowed-tools run_shell_command"),
        ),
        "pi": _Headless(
            "-p",
            _Mode("--tools read,grep,find,ls"),
            _Mode("--tools read,grep,find,ls,edit,write,bash"),
        ),
        "opencode": _Headless("run", _opencode(), _opencode("edit", "bash")),
    }
)


class HarnessDriver:
    announces_start = True

    def __init__(self, harness: str, model: str = "", write: bool = False) -> None:
        if harness not in HEADLESS:
            raise Refusal(f"{harness[:32]!r} is no harness: choose from {', '.join(HEADLESS)}")
        # Found now, or a task's folder could supply it through a relative entry in PATH.
        if not (program := shutil.which(harness)):
            raise Refusal(f"{harness} is not on PATH; install it, or choose another harness")
        self.harness, self.model = harness, model
        headless = HEADLESS[harness]
        self._mode = headless.writing if write else headless.reading
        self._argv = [os.path.abspath(program), *headless.words.split(), *self._mode.words.split()]
        self._argv += [f"--model={model}"] if model else []

    @classmethod
    def of(cls, spec: str) -> HarnessDriver:
        """From HARNESS[:MODEL]."""
        harness, _, model = spec.partition(":")
        return cls(harness, model)

    async def run(self, job: Job) -> Outcome:
        # Our own words go first, so that a brief cannot be one of the harness's slash commands.
        prompt = text.lines(
            f"A task from {job.initiator}. Nobody can answer questions, and your last message is "
            "the result, so make it complete.",
            job.files and "Attached files: " + ", ".join(map(str, job.files)),
            "\n" + job.prompt,
        )
        environment = caller.outside(os.environ) | {**self._mode.environment}
        ended = await process.run(
            self._argv, prompt.encode(), job.folder, environment, job.progress
        )
        if ended.status:
            raise Refusal(ended.complaint(self.harness))
        return Outcome(ended.output.decode(errors="replace").strip())
