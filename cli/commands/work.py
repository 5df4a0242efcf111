lazy from argparse import Namespace

from gossip.cli import text
from gossip.cli.command import WORK, Arg, Command, Usage, count, flag, seconds
from gossip.cli.context import listed
lazy from gossip.cli import password
lazy from gossip.cli.a2a import runner
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.work import line
lazy from gossip.cli.work.programs import Exec, Harness
lazy from gossip.cli.work.runner import Runner
lazy from gossip.cli.work.worker import Terms, Worker

_MAX_SLOTS = 256


def _work(context: Context, args: Namespace) -> None:
    if sum(map(bool, (args.exec, args.harness, args.a2a))) != 1:
        raise Usage("give one of --exec COMMAND, --harness NAME and --a2a URL")
    if (args.model and not args.harness) or (args.token_file and not args.a2a):
        raise Usage("--model goes with --harness, and --token-file with --a2a")
    if args.slots > _MAX_SLOTS or not args.timeout:
        raise Usage(f"--slots is at most {_MAX_SLOTS}, and --timeout more than 0")
    context.call("task.list", limit=1)  # starts the supervisor, and refuses one who is in no gossip
    capability = "ask" if args.harness and not args.write else "work"
    allow = tuple(listed(args.allow))
    terms = Terms(allow, capability, args.slots, args.write, args.timeout, args.temporary)

    async def main() -> None:
        await Worker(context, await _runner(context, args), terms).run()

    line.run(main)


async def _runner(context: Context, args: Namespace) -> Runner:
    if args.a2a:
        token = password.from_file(context, args.token_file, "token") if args.token_file else ""
        return await runner.start(args.a2a, token, context)
    return Exec(args.exec) if args.exec else Harness(args.harness, args.model or "", args.write)


def _render(event: Json) -> str:
    if event["event"] != "ready":
        return f"task {event['task']}: {event['event']}"
    allowed = [f"{peer['name']} ({peer['fingerprint'][:8]})".strip() for peer in event["allow"]]
    return text.line(
        f"working with {event['harness']} in {event['slots']} slot(s), for "
        + ", ".join([*allowed, "keys that you have trusted or granted"])
        + ("" if allowed else "; add others with --allow PEER")
    )


COMMANDS = [
    Command(
        "work",
        "Do tasks unattended, with a command, a harness or an A2A agent",
        WORK,
        _work,
        _render,
        [
            Arg("--exec", "gets the brief on stdin; its stdout is the result", metavar="COMMAND"),
            Arg("--harness", "claude, codex, gemini, pi or opencode", metavar="NAME"),
            Arg("--model", "the harness's model", metavar="M"),
            Arg("--a2a", "pass each task on to this A2A agent", metavar="URL"),
            Arg("--token-file", "holds that agent's bearer token", metavar="F"),
            Arg("--allow", "take this peer's tasks; repeatable", action="append", metavar="PEER"),
            Arg("--slots", "tasks at once (default 1)", type=count, default=1, metavar="N"),
            Arg("--timeout", "for each (default 3600)", type=seconds, default=3600.0, metavar="S"),
            flag("--write", "let the harness edit files and run commands"),
            flag("--temporary", "as --spawn does: join no default pool, and end at `gossip stop`"),
        ],
        "It rejects tasks from keys that are not allowed, trusted or granted.",
    )
]
