"""One turn of a task, on the worker's side: from what was said to a job, and back to content."""

import io
from collections.abc import Mapping
from copy import replace
from pathlib import Path
from typing import Any

from attrs import evolve

from gossip.actors.client.blocking import Client
from gossip.actors.client.transfer import Transfer
from gossip.actors.programs.checkout import PATCH, Checkout
from gossip.actors.worker.driver import Job, Outcome
from gossip.protocol.control.answers.parts import FileView, PartsView
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.control.operations.blobs import Content, File

_HEADINGS = frozendict({"ask": "Your question", "answer": "Its answer", "revise": "Change request"})
_IN_CHECKOUT = "\n\nMake the change in the current folder. It is collected when you finish."
_PATCH_SHOWN = 20_000


class Turn:
    """Every method blocks."""

    def __init__(self, id: str, taken: TakenTurn, scratch: Path) -> None:
        self._id, self._taken, self._scratch = id, taken, scratch
        requests = [leg for leg in taken["talk"] if leg["verb"] != "ask"]
        self._requests: list[PartsView] = [taken["brief"], *requests]
        self._checkout: Checkout | None = None

    @property
    def wants_change(self) -> bool:
        return bool(_git_part(self._requests[-1]))

    def prepare(self, client: Client) -> Job:
        transfer, taken, latest = Transfer(client), self._taken, self._requests[-1]
        prompt, turn = self._prompt(transfer), len(self._requests)
        said = _text(transfer, latest) if turn > 1 else prompt
        job = Job(self._id, taken["from"], prompt, said, turn, Path.cwd(), worker=taken["worker"])
        if source := _git_part(latest).get("git"):
            return self._check_out(transfer, job, source)
        files = [file for view in self._requests for file in view.get("files", ())]
        return evolve(job, files=self._save(transfer, files))

    def content(self, outcome: Outcome, client: Client) -> Content:
        """Upload what a driver has made, with the checkout's change if there is one."""
        transfer, files = Transfer(client), outcome.files
        if self._checkout and outcome.verb == "result":
            files = ((PATCH, self._checkout.change()),)
        sent = [File(name=name, blob=transfer.put(io.BytesIO(data), name)) for name, data in files]
        said = transfer.content(io.BytesIO(outcome.text.encode(errors="replace")))
        return replace(said, files=sent)

    def _prompt(self, transfer: Transfer) -> str:
        talk, earlier = self._taken["talk"], self._taken["earlier"]
        sections = [(_HEADINGS[leg["verb"]], _text(transfer, leg)) for leg in talk]
        requests = [at for at, leg in enumerate(talk) if leg["verb"] == "revise"]
        if requests and earlier:
            sections.insert(requests[-1], ("Your earlier attempt", _text(transfer, earlier)))
        brief = _text(transfer, self._taken["brief"])
        return brief + "".join(f"\n\n## {heading}\n{text}" for heading, text in sections)

    def _check_out(self, transfer: Transfer, job: Job, source: Mapping[str, object]) -> Job:
        checkout = Checkout(self._scratch / "checkout", str(source.get("commit")))
        if self._taken["local"]:  # nobody else may name a path on this machine
            checkout.borrow(Path(str(source.get("repository"))))
        else:
            checkout.unbundle(self._save(transfer, self._requests[-1].get("files", [])))
        self._checkout, note, earlier = checkout.fill(), _IN_CHECKOUT, self._taken["earlier"]
        for file in earlier.get("files", [])[:1] if earlier else ():
            patch = b"".join(transfer.fetch(file["blob"]))
            if checkout.apply(patch):
                note += " Your earlier change no longer fits, and is not applied. It was:\n"
                note += patch[:_PATCH_SHOWN].decode(errors="replace")
            else:
                note += " Your earlier change is already applied."
        return evolve(job, prompt=job.prompt + note, folder=checkout.folder)

    def _save(self, transfer: Transfer, files: list[FileView]) -> tuple[Path, ...]:
        saved = transfer.save(transfer.contents(files), f"{self._scratch}/files/") if files else []
        return tuple(map(Path, saved))


def _text(transfer: Transfer, view: PartsView) -> str:
    """Without the note that a git run adds for a worker that must run git itself."""
    whole, length = (
        transfer.whole(view["text"], view.get("body")),
        _git_part(view).get("note_length"),
    )
    return whole[:-length] if isinstance(length, int) and length > 0 else whole


def _git_part(view: PartsView) -> dict[str, Any]:
    data = view.get("data")
    return data if isinstance(data, dict) and isinstance(data.get("git"), dict) else {}
