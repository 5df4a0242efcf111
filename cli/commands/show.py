lazy from argparse import Namespace

from gossip.cli import events, text, transfer
from gossip.cli.command import TALK, Arg, Command, wait
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context


def _show(context: Context, args: Namespace) -> Json:
    event = context.call("show", id=args.id, wait=args.wait, until=args.until)
    if args.output:
        body = {"blob": event["body"]} if "body" in event else {"text": event["text"]}
        files = event.get("files") or [{"name": f"{event['id']}.txt", **body}]
        return {"id": event["id"], "saved": transfer.save(context, files, args.output)}
    transfer.whole(context, event, "text", "body")
    event.pop("truncated", None)
    return event


def _carriers(names: list[str]) -> str:
    if names:
        return f"carried by: {text.line(', '.join(names))}"
    return "only this machine has it so far; it is sent while the supervisor runs"


def _render(event: Json) -> str:
    if "saved" in event:
        return text.lines(*(f"saved {text.line(path)}" for path in event["saved"]))
    receipts = ", ".join(f"{r['name']} {r['status']}" for r in event.get("receipts", ()))
    return text.lines(
        events.render(event, advise=False),
        receipts and f"receipts: {receipts}",
        event.get("status") == "queued" and _carriers(event["carried_by"]),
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
            wait("wait this long for your message to get so far; exit 3 if it does not"),
            Arg("--until", "how far", choices=("carried", "stored", "read"), default="read"),
        ],
        "A message is queued, then stored on the peer's disk, then read, or else dropped.",
    )
]
