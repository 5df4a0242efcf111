"""Putting one thing to several peers: what `review` and `ask` share."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from gossip.cli import transfer
from gossip.cli.command import Usage
from gossip.cli.context import FAILED, WAITING, Context
from gossip.cli.work import crew, line
from gossip.cli.work.conductor import Conductor, Powers
from gossip.cli.work.orchestrate import resumable
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]


def consult(context: Context, args: Namespace, purpose: str) -> tuple[Json, list[Json]]:
    """The run, with who has `failed` and who is `pending`; and the replies so far, each whole."""
    run = _open(context, args, purpose)
    with resumable(run):
        crew.start(context, run)
        context.client.close()  # while it is open, the run counts as attended
        outcome = line.run(partial(Conductor(context, run, Powers()).attend, args.wait))
    subtasks = outcome["subtasks"]
    replies = [subtask for subtask in subtasks if subtask["state"] == "done"]
    for reply in replies:
        transfer.whole(context, reply, "result", "body")
    failed = [s for s in subtasks if s["state"] in ("failed", "canceled")]
    pending = [s["id"] for s in subtasks if s not in replies and s not in failed]
    context.status = WAITING if pending else context.status if replies else FAILED
    if context.status == FAILED:
        print("gossip: every peer failed; the output says why", file=sys.stderr)
    return {
        "run": outcome["run"],
        "state": "waiting" if pending else "done" if replies else "failed",
        "kind": purpose,
        "failed": [{"from": s["id"], "reason": s["reason"] or s["state"]} for s in failed],
        "pending": pending,
        "questions": [{"from": d["id"], "text": d["question"]} for d in outcome["due"]],
    }, replies


def _open(context: Context, args: Namespace, purpose: str) -> Json:
    staff = crew.staff(context, args)
    if not args.resume:
        content = transfer.content(context, context.source(args), args.attach)
        if not content["text"].strip():
            raise Refusal(f"there is nothing to {purpose}: the text is empty")
        return context.call("run.consult", purpose=purpose, content=content, staff=staff)
    if args.text or args.file or args.attach or args.workers or args.spawn:
        raise Usage("--resume takes no text, files or workers")
    run = context.call("run.resume", run=args.resume, staff=staff)
    if run["kind"] != purpose:
        raise Refusal(f"run {run['run']} is no {purpose}; see `gossip orchestrate --list`")
    return run
