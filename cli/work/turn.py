"""One turn of a task, on the worker's side: from what was said to a job, and back to a report."""

import io
from pathlib import Path
from typing import Any

from attrs import evolve

from gossip.cli import transfer
from gossip.cli.context import Context
from gossip.cli.work.checkout import PATCH, Checkout
from gossip.cli.work.runner import Job, Outcome

type Json = dict[str, Any]

_HEADINGS = frozendict({"ask": "Your question", "answer": "Its answer", "revise": "Change request"})
_IN_CHECKOUT = "\n\nMake the change in the current folder. It is collected when you finish."
_PATCH_SHOWN = 20_000


class Turn:
    """Every method blocks."""

    def __init__(self, id: str, taken: Json, scratch: Path) -> None:
        self._id, self._taken, self._scratch = id, taken, scratch
        self._requests = [taken["brief"], *(leg for leg in taken["talk"] if leg["verb"] != "ask")]
        self._checkout: Checkout | None = None

    @property
    def wants_change(self) -> bool:
        return bool(_git_part(self._requests[-1]))

    def prepare(self, context: Context) -> Job:
        taken = self._taken
        for view in filter(None, (taken["brief"], taken["earlier"], *taken["talk"])):
            transfer.whole(context, view, "text", "body")
            length = _git_part(view).get("note_length")  # for a worker that must run git itself
            if isinstance(length, int) and length > 0:
                view["text"] = view["text"][:-length]
        prompt, latest = self._prompt(), self._requests[-1]
        job = Job(self._id, taken["from"], prompt, latest["text"], len(self._requests), Path.cwd())
        job = evolve(job, worker=taken["worker"])
        if source := _git_part(latest).get("git"):
            return self._check_out(context, job, source)
        files = [file for view in self._requests for file in view.get("files", ())]
        return evolve(job, files=self._save(context, files))

    def finish(self, outcome: Outcome) -> Outcome:
        if self._checkout and outcome.verb == "result":
            return evolve(outcome, files=((PATCH, self._checkout.change()),))
        return outcome

    def report(self, context: Context, verb: str, outcome: Outcome) -> None:
        folders = [self._scratch / f"out-{at}" for at in range(len(outcome.files))]
        paths = []
        for folder, (name, data) in zip(folders, outcome.files, strict=True):
            folder.mkdir(exist_ok=True)
            paths.append(folder / name)
            paths[-1].write_bytes(data)
        source = io.BytesIO(outcome.text.encode(errors="replace"))
        content = transfer.content(context, source, [str(path) for path in paths])
        context.client.call("task.act", id=self._id, verb=verb, content=content)

    def _prompt(self) -> str:
        taken = self._taken
        sections = [(_HEADINGS[leg["verb"]], leg["text"]) for leg in taken["talk"]]
        requests = [at for at, leg in enumerate(taken["talk"]) if leg["verb"] == "revise"]
        if requests and taken["earlier"]:
            sections.insert(requests[-1], ("Your earlier attempt", taken["earlier"]["text"]))
        brief: str = taken["brief"]["text"]
        return brief + "".join(f"\n\n## {heading}\n{text}" for heading, text in sections)

    def _check_out(self, context: Context, job: Job, source: Json) -> Job:
        checkout = Checkout(self._scratch / "checkout", str(source.get("commit")))
        if self._taken["local"]:  # nobody else may name a path on this machine
            checkout.borrow(Path(str(source.get("repository"))))
        else:
            checkout.unbundle(self._save(context, self._requests[-1].get("files", [])))
        self._checkout, note = checkout.fill(), _IN_CHECKOUT
        for file in (self._taken["earlier"] or {}).get("files", ())[:1]:
            patch = b"".join(transfer.fetch(context, file["blob"]))
            if checkout.apply(patch):
                note += " Your earlier change no longer fits, and is not applied. It was:\n"
                note += patch[:_PATCH_SHOWN].decode(errors="replace")
            else:
                note += " Your earlier change is already applied."
        return evolve(job, prompt=job.prompt + note, folder=checkout.folder)

    def _save(self, context: Context, files: list[Json]) -> tuple[Path, ...]:
        saved = transfer.save(context, files, f"{self._scratch}/files/") if files else []
        return tuple(map(Path, saved))


def _git_part(view: Json) -> Json:
    data = view.get("data")
    return data if isinstance(data, dict) and isinstance(data.get("git"), dict) else {}
