"""One turn of a task, on the worker's side: from what was said to a job, and back to content."""

import io
import threading
from contextlib import ExitStack
from copy import replace
from pathlib import Path

from attrs import evolve

from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.worker.driver import Job, Outcome
from gossip.actors.workspaces import cache, setup
from gossip.actors.workspaces.project import Lease
from gossip.actors.workspaces.source import git_part, open_source, requests_of
from gossip.protocol.control.answers.parts import FileView, PartsView
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.control.operations.blobs import Content, File
from gossip.protocol.errors import Refusal
from gossip.protocol.work.source import PATCH

_HEADINGS = frozendict({"ask": "Your question", "answer": "Its answer", "revise": "Change request"})
_IN_WORKSPACE = "\n\nMake the change in the current folder. It is collected when you finish."


class Turn:
    """Every method blocks. However its `with` block ends, the workspace's edits are kept."""

    def __init__(self, id: str, taken: TakenTurn, sandbox: Sandbox) -> None:
        self._id, self._taken, self._sandbox = id, taken, sandbox
        self._requests = requests_of(taken)
        self._held = ExitStack()
        self._lease: Lease | None = None
        self._collecting = threading.Lock()  # a canceled thread may still be at it

    def __enter__(self) -> Turn:
        return self

    def __exit__(self, *error: object) -> None:
        with self._collecting:
            self._lease = None
            self._held.close()

    @property
    def wants_change(self) -> bool:
        return bool(git_part(self._requests[-1]))

    def prepare(self, client: Client) -> Job:
        transfer, taken, latest = Transfer(client), self._taken, self._requests[-1]
        prompt, turn = self._prompt(transfer), len(self._requests)
        said = _text(transfer, latest) if turn > 1 else prompt
        job = Job(
            self._id,
            taken["from"],
            prompt,
            said,
            turn,
            Path.cwd(),
            worker=taken["worker"],
            is_rerun=taken["is_rerun"],
            sandbox=self._sandbox,
        )
        if self.wants_change:
            return self._in_workspace(transfer, job)
        files = [file for view in self._requests for file in view.get("files", ())]
        return evolve(job, files=self._save(transfer, files))

    def content(self, outcome: Outcome, client: Client) -> Content:
        """Upload what a driver has made, with the edits so far, however the turn has ended."""
        transfer, files = Transfer(client), outcome.files
        with self._collecting:
            patch = self._lease.collect(self._sandbox.secrets) if self._lease else None
        if patch and (patch.diff or outcome.verb == "result"):
            files = ((PATCH, bytes(patch)),)
        secrets = self._sandbox.secrets
        if any(secrets.are_in(data) for _, data in files):
            raise Refusal("what the worker made holds its login, so none of it was sent")
        sent = [File(name=name, blob=transfer.put(io.BytesIO(data), name)) for name, data in files]
        words = (secrets.redact if outcome.verb == "fail" else secrets.scrub)(outcome.text)
        said = transfer.content(io.BytesIO(words.encode(errors="replace")))
        return replace(said, files=sent)

    def _prompt(self, transfer: Transfer) -> str:
        talk, earlier = self._taken["talk"], self._taken["earlier"]
        sections = [(_HEADINGS[leg["verb"]], _text(transfer, leg)) for leg in talk]
        requests = [at for at, leg in enumerate(talk) if leg["verb"] == "revise"]
        if requests and earlier:
            sections.insert(requests[-1], ("Your earlier attempt", _text(transfer, earlier)))
        brief = _text(transfer, self._taken["brief"])
        return brief + "".join(f"\n\n## {heading}\n{text}" for heading, text in sections)

    def _in_workspace(self, transfer: Transfer, job: Job) -> Job:
        lease = open_source(self._id, self._taken, transfer, setup.runner(self._sandbox)).lend(
            transfer
        )
        self._lease = lease
        self._held.callback(lease.close, self._sandbox.secrets)
        note, workspace = _IN_WORKSPACE + lease.note, lease.workspace
        prompt, said = job.prompt + note, job.said + note
        return evolve(job, prompt=prompt, said=said, folder=workspace.folder, workspace=workspace)

    def _save(self, transfer: Transfer, files: list[FileView]) -> tuple[Path, ...]:
        if not files:
            return ()
        folder = self._held.enter_context(cache.scratch())
        return tuple(map(Path, transfer.save(transfer.contents(files), f"{folder}/")))


def _text(transfer: Transfer, view: PartsView) -> str:
    """Without the note that a git run adds for an interactive worker."""
    whole, length = (
        transfer.whole(view["text"], view.get("body")),
        git_part(view).get("note_length"),
    )
    return whole[:-length] if isinstance(length, int) and length > 0 else whole
