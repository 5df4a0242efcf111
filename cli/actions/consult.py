"""Putting one thing to several peers: what `review` and `ask` share."""

from argparse import Namespace

from attrs import frozen

from gossip.cli.actions import orchestrate, staffing
from gossip.cli.actions.run_options import Options
from gossip.cli.context import FAILED, WAITING, Context, listed
from gossip.cli.inputs import sandbox_flags
from gossip.protocol.control.operations.runs import ResumeRun, Staff, StartConsultation
from gossip.protocol.errors import Refusal, Usage
from gossip.protocol.work.record import Purpose
lazy from gossip.protocol.control.answers.runs import OpenedRun, Panel


@frozen
class Reply:
    peer: str
    text: str  # all of it
    task: str | None


def consult(context: Context, args: Namespace, purpose: str) -> tuple[Panel, list[Reply]]:
    """The peers that have not replied, and the replies so far."""
    transfer = context.transfer
    options = Options(
        listed(args.workers),
        listed(args.spawn),
        wait=args.wait,
        max_tokens=args.max_tokens,
        max_cost=args.max_cost,
        timeout=args.timeout,
        widening=sandbox_flags.widening(args),
    )
    if options.spawn and not args.resume:
        staffing.enter(context, options, context.say)
    run = _open(context, args, purpose, orchestrate.staff(transfer, options))
    listener = orchestrate.Listener(context.say, has_terminal=context.has_terminal)
    report = orchestrate.attend(transfer, run, options, listener=listener)
    subtasks = report["subtasks"]
    replies = [
        Reply(s["id"], transfer.whole(s["result"] or "", s.get("body")), s["task"])
        for s in subtasks
        if s["state"] == "done"
    ]
    failed = [s for s in subtasks if s["state"] in ("failed", "canceled")]
    pending = [s["id"] for s in subtasks if s["state"] != "done" and s not in failed]
    context.status = WAITING if pending else context.status if replies else FAILED
    if context.status == FAILED:
        context.say("gossip: every peer failed; the output says why")
    return {
        "run": report["run"],
        "state": report["state"] if pending else "done" if replies else "failed",
        "kind": purpose,
        "usage": report["usage"],
        "usage_by_worker": report["usage_by_worker"],
        "pause": report["pause"],
        "failed": [{"from": s["id"], "reason": s["reason"] or s["state"]} for s in failed],
        "pending": pending,
        "questions": [{"from": d["id"], "text": d["question"]} for d in report["due"]],
    }, replies


def _open(context: Context, args: Namespace, purpose: str, staff: Staff) -> OpenedRun:
    if not args.resume:
        with context.source(args) as source:
            content = context.transfer.content(source, args.attach)
        if not content.text.strip():
            raise Refusal(f"there is nothing to {purpose}: the text is empty")
        return context.call(
            StartConsultation(purpose=Purpose(purpose), content=content, staff=staff)
        )
    if args.text or args.file or args.attach or args.workers or args.spawn:
        raise Usage("--resume takes no text, files or workers")
    run = context.call(ResumeRun(run=args.resume, staff=staff))
    if run["kind"] != purpose:
        raise Refusal(f"run {run['run']} is no {purpose}; see `gossip runs`")
    return run
