lazy from argparse import Namespace

from gossip.cli.command import TALK, Arg, Command, wait
from gossip.cli.inputs.force import FORCE
from gossip.cli.output import events
from gossip.protocol import text
from gossip.protocol.control.operations.history import ShowEvent
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.history import SavedEvent, WholeEvent


def _show(context: Context, args: Namespace) -> WholeEvent | SavedEvent:
    if not args.output:
        return context.agent.show(args.id, wait=args.wait, until=args.until)
    id = context.call(ShowEvent(id=args.id, wait=args.wait, until=args.until))["id"]
    return {"id": id, "saved": context.agent.save(id, args.output, force=args.force)}


def _whereabouts(event: WholeEvent) -> str:
    if "stranded" in event:
        return f"it is no longer being sent: {text.line(event['stranded'], 300)}"
    if names := event["carried_by"]:
        return f"carried by: {text.line(', '.join(names))}"
    return "only this machine has it so far; it is sent while the supervisor runs"


def _render(event: WholeEvent | SavedEvent) -> str:
    if "saved" in event:
        return text.lines(*(f"saved {text.line(path)}" for path in event["saved"]))
    receipts = ", ".join(f"{r['name']} {r['status']}" for r in event.get("receipts", ()))
    return text.lines(
        events.render(event, advise=False),
        receipts and f"receipts: {receipts}",
        event.get("status") == "queued" and _whereabouts(event),
    )


COMMANDS = [
    Command(
        "show",
        "Show one whole message, with its receipts",
        TALK,
        _show,
        _render,
        [
            Arg("id", "the message's id, or its start", metavar="ID"),
            Arg("--output", "save its files, or else its exact text, here", metavar="PATH"),
            FORCE,
            wait("wait this long for your message to get so far; exit 3 if it does not"),
            Arg("--until", "how far", choices=("carried", "stored", "read"), default="read"),
        ],
        "A message is queued, then stored on the peer's disk, then read, or else dropped.",
    )
]
