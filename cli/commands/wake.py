from gossip.cli.command import WATCH, Arg, Command
from gossip.protocol import text
from gossip.protocol.control.operations.wakes import GetWakes, PauseWakes
lazy from gossip.protocol.control.answers.wakes import SessionView, WakeStatus

_HEADER = "NAME", "HARNESS", "STATE", "WAKE", "HELD", "FOLDER"
_NAME = Arg("name", "one agent; without it, all of them", nargs="?", default="", metavar="NAME")


def _row(session: SessionView) -> tuple[str, ...]:
    held = ", ".join(f"{pile['count']} from {pile['from']}" for pile in session["held"])
    wake = "paused" if session["paused"] else session["wake"] or "next turn"
    name, harness, state = session["name"], session["harness"], session["state"]
    return name, harness, state, wake, text.line(held, 60), session["folder"]


def _render(answer: WakeStatus) -> str:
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
        lambda context, _: context.call(GetWakes()),
        _render,
        as_member=False,
    ),
    Command(
        "wake pause",
        "Let no mail start or prolong a turn",
        WATCH,
        lambda context, args: context.call(PauseWakes(paused=True, name=args.name)),
        _render,
        [_NAME],
        "Agents then hear of mail at your next prompt. The pause outlasts restarts.",
        as_member=False,
    ),
    Command(
        "wake resume",
        "Wake agents again, with a full budget",
        WATCH,
        lambda context, args: context.call(PauseWakes(paused=False, name=args.name)),
        _render,
        [_NAME],
        as_member=False,
    ),
]
