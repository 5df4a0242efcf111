import time

from gossip.cli.command import WATCH, Arg, Command
from gossip.protocol import text
from gossip.protocol.edits import notices
lazy from gossip.cli.guard import restore
lazy from gossip.protocol.control.answers.edits import EditList, EditView, LossView, Restored

_HEADER = "PATH", "WHO", "AGE", "CHECKOUT"
_SHOWN = 100


def _row(edit: EditView) -> tuple[str, ...]:
    note = " (another machine)" if not edit["local"] else "" if edit["live"] else " (gone)"
    return edit["path"], edit["who"] + note, text.age(time.time() - edit["since"]), edit["checkout"]


def _loss(loss: LossView) -> str:
    files = notices.files(file["path"] for file in loss["files"])
    return (
        f"{text.age(time.time() - loss['time'])} ago, {loss['who']} lost edits to "
        f"{files} in {text.line(loss['checkout'])}. "
        f"`gossip edits restore {loss['id']}` brings them back."
    )


def _render(answer: EditList) -> str:
    edits = answer["edits"]
    return text.lines(
        text.table(_HEADER, map(_row, edits[:_SHOWN])) or "No agent has uncommitted edits.",
        len(edits) > _SHOWN and f"Add --json for the other {len(edits) - _SHOWN}.",
        *map(_loss, answer["lost"]),
    )


def _render_restored(done: Restored) -> str:
    return text.lines(
        done["restored"] and f"Restored {notices.files(done['restored'])}.",
        done["conflicts"]
        and f"Both versions are now in {notices.files(done['conflicts'])}, between conflict "
        "markers. Choose what to keep.",
        done["beside"] and f"What could not be merged is saved as {notices.files(done['beside'])}.",
        done["rewritten"]
        and f"The lost edits had deleted {notices.files(done['rewritten'])}, but something new "
        "has been written there since, so it stays. Delete it yourself if it should go.",
        done["missing"] and f"No snapshot was kept of {notices.files(done['missing'])}.",
    )


COMMANDS = [
    Command(
        "edits",
        "List each agent's uncommitted edits, and those that were lost",
        WATCH,
        lambda context, _: restore.current(context.client),
        _render,
    ),
    Command(
        "edits restore",
        "Bring back edits that vanished under their author",
        WATCH,
        lambda context, args: restore.restore(context.client, context.permissions, args.id),
        _render_restored,
        [Arg("id", "the loss, from `gossip edits`", metavar="ID")],
        "Whatever has been written to those files since is kept, and merged.",
    ),
]
