"""What `msg` and `broadcast` share."""

import io
lazy from argparse import Namespace
lazy from collections.abc import Iterator

from gossip.cli import command
from gossip.cli.command import ATTACH, flag
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.wire import CHUNK, INLINE_TEXT
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.cli.actions.agent import each_sent
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.chat import Sent
lazy from gossip.protocol.control.operations.blobs import Content

ARGS = (
    *command.text("the message"),
    ATTACH,
    flag("--lines", "send each line of stdin as it comes"),
)
HELD = "wake held: the peer reads this at its user's next prompt; do not resend"
_LINES_AT_ONCE = 1000
_MAX_LINE = 16 << 20


def send(context: Context, args: Namespace, peer: str | None) -> Sent | None:
    if not args.lines:
        agent, source, attach = context.agent, context.source(args), args.attach or ()
        if peer is None:
            return agent.broadcast(source, attach=attach)
        return agent.msg(peer, source, attach=attach)

    def commit(messages: list[str | Content]) -> list[Sent]:
        return each_sent(context.call(SendMessages(peer=peer, messages=messages)))

    if args.attach or args.text not in (None, "-"):
        raise Usage("--lines reads stdin or --file, and takes no text or --attach")
    commit([])
    with context.open(args.file or "-") as source:
        for lines in _lines(source):
            messages: list[str | Content] = []
            try:
                for line in lines:
                    messages.append(_message(context, line))
            finally:  # what came before a bad line is sent
                context.emit(*commit(messages))
    return None


def _message(context: Context, line: bytes) -> str | Content:
    if len(line) > INLINE_TEXT:
        return context.transfer.content(io.BytesIO(line))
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


def render(sent: Sent) -> str:
    line = f"{sent['status']} {sent['id']} for {sent['to'] or 'everyone'} in {sent['gossip']}"
    return f"{line}\n{HELD}" if sent.get("held") else line
