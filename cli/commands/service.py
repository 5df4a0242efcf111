import os
import sys
lazy from argparse import Namespace

from gossip.cli.command import SETUP, Arg, Command, flag
from gossip.protocol import text
from gossip.protocol.control.operations.trust import MACHINE, PinPeer
from gossip.protocol.errors import NotFound, Refusal, Usage
lazy from gossip.actors.client.blocking import Client, client_for
lazy from gossip.cli import main, parser
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.host import services
lazy from gossip.cli.host.services import Service
lazy from gossip.cli.inputs.allowed import allowed_peers

_NAMES = frozendict({"run": "supervisor", "work": "work", "relay serve": "relay"})
_ALLOWING = "--allow", "--allow-machine"
_INHERITED = (
    "PATH",
    "GOSSIP_AS",
    "GOSSIP_IN",
    "LANG",
)  # and no key or token, which a file should not hold


def _service(context: Context, args: Namespace) -> Service:
    words = args.command[args.command[:1] == ["gossip"] :] or ["run", "--no-tui"]
    command, rest = main.find(words)
    if command.name not in _NAMES:
        raise Usage("a service is the supervisor, `-- work …` or `-- relay serve …`")
    parsed = parser.parse(command, rest)  # a mistake shows now, and not in a log after a reboot
    if command.name == "work":
        words = _pinned(words, parsed)
    environment = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    return services.Service(
        _checked(args.name or _NAMES[command.name]),
        [sys.executable, "-P", "-m", "gossip.cli", *words],
        "/" if command.name == "run" else os.getcwd(),
        environment | {"GOSSIP_HOME": context.client.home},
    )


def _pinned(words: list[str], parsed: Namespace) -> list[str]:
    """With fingerprints for the peers that it allows, since a name may change hands."""
    if not (allowed := allowed_peers(parsed)):
        return words
    with client_for(parsed.identity, parsed.gossip) as client:
        keys = [_key_of(client, peer) for peer in allowed]
    kept, rest = [], iter(words)
    for word in rest:
        if word in _ALLOWING:
            next(rest)
        elif word.partition("=")[0] not in _ALLOWING:
            kept.append(word)
    for key in keys:
        kept += [_ALLOWING[key.startswith(MACHINE)], key.removeprefix(MACHINE)]
    return kept


def _key_of(client: Client, peer: str) -> str:
    try:
        return client.call(PinPeer(peer=peer))["fingerprint"]
    except NotFound:  # the worker waits for it, and the name will stay with the first key
        return peer


def _checked(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").isalnum() and len(name) <= 48):
        raise Usage("a service's name is up to 48 letters, digits and dashes")
    return name


def _install(context: Context, args: Namespace) -> Json | None:
    init, service = services.this_system(), _service(context, args)
    path, definition = init.path(name := service.name), init.define(service)
    if args.print:
        shown = definition.decode(errors="replace")
        return {"service": name, "path": str(path), "definition": shown}
    if (existed := path.exists()) and path.read_bytes() != definition:
        raise Refusal(
            f"a different service is installed as {name}: give this one a --name, "
            f"or first run `gossip service uninstall {name}`"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(definition)
    try:
        note = init.start(name)
    except Refusal as refusal:
        if not existed:
            path.unlink()
        raise Refusal(f"{refusal}\nto set it up by hand, get its file with --print") from None
    return {"service": name, "path": str(path), "note": note}


def _installed(done: Json) -> str:
    if "definition" in done:
        return text.escape(done["definition"]).rstrip("\n")
    return text.escape(f"installed and started {done['service']}: {done['path']}\n{done['note']}")


def _uninstall(context: Context, args: Namespace) -> Json:
    init = services.this_system()
    if not (path := init.path(_checked(args.name))).exists():
        raise Refusal(f"no service is installed as {args.name}; see `gossip service`")
    note = ""
    try:
        init.stop(args.name)
    except Refusal as refusal:
        note = f"it may run until the next reboot: {refusal}"
    path.unlink()
    return {"service": args.name, "path": str(path), "note": note}


def _list(context: Context, args: Namespace) -> Json:
    init = services.this_system()
    return {"services": [{"service": n, "path": str(init.path(n))} for n in init.installed()]}


COMMANDS = [
    Command(
        "service",
        "List what is kept running across reboots",
        SETUP,
        _list,
        lambda found: (
            text.table(("SERVICE", "FILE"), [(s["service"], s["path"]) for s in found["services"]])
            or "no service is installed; `gossip service install` keeps the supervisor running"
        ),
        details="See also `gossip service install` and `gossip service uninstall`.",
        as_member=False,
    ),
    Command(
        "service install",
        "Keep the supervisor, a worker or a relay running across reboots",
        SETUP,
        _install,
        _installed,
        [
            Arg("command", "after --: `work …` or `relay serve …`", nargs="*", metavar="COMMAND"),
            Arg("--name", "its name, if not supervisor, work or relay", metavar="NAME"),
            flag("--print", "show the file, and install nothing"),
        ],
        "With no command it is the supervisor. It uses systemd on Linux and launchd on macOS.",
        as_member=False,
    ),
    Command(
        "service uninstall",
        "Stop a service and remove it",
        SETUP,
        _uninstall,
        lambda done: text.lines(f"removed {done['service']}", text.escape(done["note"])),
        [Arg("name", "which one", nargs="?", default="supervisor", metavar="NAME")],
        as_member=False,
    ),
]
