lazy from argparse import Namespace

from gossip.cli.command import WORK, Arg, Command, count, dollars, flag, seconds, tokens
from gossip.cli.inputs import sandbox_flags
from gossip.cli.inputs.allowed import ALLOW_MACHINE, allowed_peers, in_short
from gossip.protocol import text
from gossip.protocol.errors import Usage
lazy from gossip.actors.client.asynchronous import AsyncClient
lazy from gossip.actors.confinement import launch
lazy from gossip.actors.confinement.sandbox import Sandbox
lazy from gossip.actors.runtime import program
lazy from gossip.actors.worker.dispatcher import Ready, Trouble, work
lazy from gossip.actors.worker.driver import Driver
lazy from gossip.actors.worker.drivers import a2a
lazy from gossip.actors.worker.drivers.harness import ACP, HarnessDriver
lazy from gossip.actors.worker.drivers.shell import ShellDriver
lazy from gossip.actors.worker.settings import WorkerSettings
lazy from gossip.actors.worker.slot import TurnEnded
lazy from gossip.cli.actions import serve
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.inputs import password
lazy from gossip.protocol.keys.trust import Capability
lazy from gossip.protocol.work.budget import Budget

_ENDINGS = frozendict(
    result="returned a result",
    ask="asked a question",
    fail="failed",
    reject="rejected",
    cancel="called off",
    turn="ended its turn",
)


def _work(context: Context, args: Namespace) -> None:
    if sum(map(bool, (args.exec, args.harness, args.acp, args.a2a))) != 1:
        raise Usage("give one of --exec COMMAND, --harness NAME, --acp COMMAND and --a2a URL")
    if (args.model and not args.harness) or (args.token_file and not args.a2a):
        raise Usage("--model goes with --harness, and --token-file with --a2a")
    if args.confine and (args.unconfined or not args.exec):
        raise Usage("--confine goes with --exec, and not with --unconfined")
    sandbox = Sandbox(sandbox_flags.widening(args), context.client.home)
    if args.confine:
        sandbox.insist()
    is_harness = args.harness or args.acp
    capability = Capability.ASK if is_harness and not args.write else Capability.WORK
    allow = allowed_peers(args)
    settings = WorkerSettings(
        allow,
        capability,
        args.slots,
        args.write,
        args.timeout,
        args.temporary,
        Budget(args.daily_tokens, args.daily_cost),
        sandbox,
        is_unconfined=bool(is_harness) and not sandbox.is_on,
    )
    client = serve.prepare(context.client, settings)

    async def main() -> None:
        driver = await _driver(context, args, client)
        if is_harness or args.confine:
            await launch.prove(sandbox)

        def report(event: Ready | Trouble | TurnEnded) -> None:
            if isinstance(event, Ready):
                about = {"harness": driver.harness, "model": driver.model, "slots": settings.slots}
                context.emit({"event": "ready", "allow": event.allowed, **about})
            elif isinstance(event, Trouble):
                context.emit({"event": "trouble", "text": event.text})
            elif event.how != "" and not settings.temporary:  # whose output nobody reads
                context.emit({"event": event.how or "fail", "task": event.task})

        await work(client, driver, settings, report)

    program.run_until_signal(main)


async def _driver(context: Context, args: Namespace, client: AsyncClient) -> Driver:
    if args.a2a:
        token = password.from_file(context, args.token_file, "token") if args.token_file else ""
        return await a2a.start(args.a2a, token, client)
    if args.exec:
        return ShellDriver(args.exec, args.confine)
    driver = HarnessDriver(args.harness or ACP, args.acp or args.model or "", args.write)
    await driver.check_version()
    return driver


def _render(event: Json) -> str:
    if event["event"] == "trouble":
        return text.line(event["text"], 400)
    if event["event"] != "ready":
        ending = _ENDINGS.get(event["event"], f"put aside for now ({event['event']})")
        return f"task {event['task']}: {ending}"
    allowed = [in_short(peer) for peer in event["allow"]]
    return text.line(
        f"working with {event['harness']} in {text.counted(event['slots'], 'slot')}, for "
        + f"{', '.join(allowed)} and " * bool(allowed)
        + "keys that you have trusted or granted"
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
            Arg("--harness", "claude, codex, gemini, pi, opencode or copilot", metavar="NAME"),
            Arg("--model", "the harness's model", metavar="M"),
            Arg("--acp", "an agent that speaks the Agent Client Protocol", metavar="COMMAND"),
            Arg("--a2a", "pass each task on to this A2A agent", metavar="URL"),
            Arg("--token-file", "holds that agent's bearer token", metavar="F"),
            Arg("--allow", "take this peer's tasks; repeatable", action="append", metavar="PEER"),
            ALLOW_MACHINE,
            Arg("--slots", "tasks at once (default 1)", type=count, default=1, metavar="N"),
            Arg("--timeout", "for each (default 3600)", type=seconds, default=3600.0, metavar="S"),
            Arg(
                "--daily-tokens",
                "the most that each peer may spend in a day",
                type=tokens,
                metavar="N",
            ),
            Arg("--daily-cost", "the same in dollars", type=dollars, metavar="USD"),
            flag("--write", "let the harness edit files and run commands"),
            flag("--confine", "run --exec in the sandbox too, as a harness always is"),
            *sandbox_flags.ARGS,
            flag("--temporary", "as --spawn does: join no default pool, and end at `gossip stop`"),
        ],
        "It rejects tasks from keys that are not allowed, trusted or granted.",
    )
]
