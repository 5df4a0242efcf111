from gossip.cli import text
from gossip.cli.command import WATCH, Arg, Command
lazy from gossip.cli.command import Json

_HEADER = "NAME", "HARNESS", "STATE", "WAKE", "HELD", "FOLDER"
_NAME = Arg("name", "one agent; without it, all of them", nargs="?", default="", metavar="NAME")


def _row(session: Json) -> tuple[str, ...]:
    held = ", ".join(f"{pile['count']} from {pile['from']}" for pile in session["held"])
    wake = "paused" if session["paused"] else session["wake"] or "next turn"
    name, harness, state, folder = (session[k] for k in ("name", "harness", "state", "folder"))
    return name, harness, state, wake, text.line(held, 60), folder


def _render(answer: Json) -> str:
    sessions = answer["sessions"]
    return text.lines(
        text.table(_HEADER, map(_row, sessions)) or "no harness session is in a gossip",
        answer["paused"] and "all wakes are paused: agents hear of mail at your next prompt",
        any(session["held"] for session in sessions)
        and "held mail is kept: prompt the agent, or run `gossip wake resume`",
    )


COMMANDS = [
    Command(
        "wake status",
        "Show which agents here can be woken, and whose wakes are held",
        WATCH,
        lambda context, _: context.call("wakes"),
        _render,
        as_member=False,
    ),
    Command(
        "wake pause",
        "Let no mail start or prolong a turn",
        WATCH,
        lambda context, args: context.call("wakes.pause", paused=True, name=args.name),
        _render,
        [_NAME],
        "Agents then hear of mail at your next prompt. The pause outlasts restarts.",
        as_member=False,
    ),
    Command(
        "wake resume",
        "Wake agents again, with a full budget",
        WATCH,
        lambda context, args: context.call("wakes.pause", paused=False, name=args.name),
        _render,
        [_NAME],
        as_member=False,
    ),
]
