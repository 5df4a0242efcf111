"""What `msg` and `broadcast` share."""

import io
lazy from argparse import Namespace
lazy from collections.abc import Iterator

from gossip.cli import command, transfer
from gossip.cli.command import ATTACH, Usage, flag
from gossip.protocol.control import CHUNK, INLINE_TEXT
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

ARGS = (
    *command.text("the message"),
    ATTACH,
    flag("--lines", "send each line of stdin as it comes"),
)
HELD = "wake held: the peer reads this at its user's next prompt; do not resend"
_LINES_AT_ONCE = 1000
_MAX_LINE = 16 << 20


def send(context: Context, args: Namespace, peer: str | None) -> Json | None:
    def commit(messages: list[object]) -> list[Json]:
        answer = context.call("send", peer=peer, messages=messages)
        return [{"id": id, **answer} for id in answer.pop("ids")]

    if not args.lines:
        message = transfer.content(context, context.source(args), args.attach, lambda: commit([]))
        if not message["text"] and not message["files"]:
            raise Refusal("the message is empty")
        return commit([message])[0]
    if args.attach or args.text not in (None, "-"):
        raise Usage("--lines reads stdin or --file, and takes no text or --attach")
    commit([])
    with context.open(args.file or "-") as source:
        for lines in _lines(source):
            messages: list[object] = []
            try:
                for line in lines:
                    messages.append(_message(context, line))
            finally:  # what came before a bad line is sent
                context.emit(*commit(messages))
    return None


def _message(context: Context, line: bytes) -> object:
    if len(line) > INLINE_TEXT:
        return transfer.content(context, io.BytesIO(line))
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise Refusal("a line is not UTF-8; it and the lines after it were not sent") from None


def _lines(source: io.BufferedIOBase) -> Iterator[list[bytes]]:
    """Whatever whole lines have come, so a lone one never waits and a flood goes in batches."""
    rest = b""
    while chunk := source.read1(CHUNK):
        *whole, rest = (rest + chunk).split(b"\n")
        lines = [kept for line in whole if (kept := line.removesuffix(b"\r"))]
        for at in range(0, len(lines), _LINES_AT_ONCE):
            yield lines[at : at + _LINES_AT_ONCE]
        if len(rest) > _MAX_LINE:
            raise Refusal(f"a line is over {_MAX_LINE >> 20} MiB; send it without --lines")
    if rest:
        yield [rest]


def render(sent: Json) -> str:
    line = f"{sent['status']} {sent['id']} for {sent['to'] or 'everyone'} in {sent['gossip']}"
    return f"{line}\n{HELD}" if sent.get("held") else line
