import os
lazy from argparse import Namespace
lazy from pathlib import Path

from gossip.cli import command
from gossip.cli.actions.documents import json_argument
from gossip.cli.command import MEET, WORK, Arg, Command, flag, port, wait
from gossip.cli.context import MAX_PASTE, listed
from gossip.cli.inputs import lookup_flags, password
from gossip.protocol import text
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.a2a import CallA2a, PinCaller
from gossip.protocol.control.operations.bridge import ConnectBridge, ExposeBridge
from gossip.protocol.control.operations.lookups import Discover
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.actors import files
lazy from gossip.actors.a2a_http import bridge, endpoint, http, server
lazy from gossip.actors.client.asynchronous import AsyncClient
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_CAP = 16_000  # characters of a result shown without --json
_SHOWN, _LONGEST_TICKET = 20, 800
_MIN_TOKEN = 16
_TOKEN_FILE = Arg("--token-file", "keep one token in this file, made if it is missing", metavar="F")


_PORT = Arg("--port", "listen here (default: any free port)", type=port, default=0, metavar="N")


def _token(context: Context, args: Namespace) -> str:
    fresh = os.urandom(16).hex()
    if not args.token_file:
        return fresh
    if args.token_file != "-" and not os.path.lexists(path := context.path(args.token_file)):
        files.replace(Path(path), [f"{fresh}\n".encode()], 0o600)
    token = password.from_file(context, args.token_file, "token").strip()
    plain = token.isascii() and all(c.isalnum() or c in "-_.~" for c in token)
    if len(token) < _MIN_TOKEN or not plain:
        raise Refusal(
            f"a token is {_MIN_TOKEN} or more letters, digits, dots, dashes or underscores"
        )
    return token


def _serve(context: Context, args: Namespace) -> None:
    token = _token(context, args)
    pinned = context.call(PinCaller())  # a later join must not change who we are
    client = AsyncClient(context.client.home, Caller(**pinned), WhenAbsent.START)

    async def main() -> None:
        async with await server.listen(args.port) as listener:
            context.emit({"url": server.address_of(listener), "token": token})
            await endpoint.serve(client, listener, token, listed(args.push_to))

    server.run(main)


def _render_served(served: Json) -> str:
    return (
        f"{served['url']} token {served['token']}\n"
        f"members are at {served['url']}/peers/NAME/\n"
        "send the token as `Authorization: Bearer TOKEN`"
    )


def _call(context: Context, args: Namespace) -> None:
    if not isinstance(params := json_argument(context, args, required=False), dict):
        raise Refusal('the parameters are a JSON object, such as {"id": "TASK"}')
    peer, error = None if args.peer == "/" else args.peer, None
    request = CallA2a(peer=peer, method=args.method, params=params, wait=args.wait)
    for frame in context.client.stream(request):
        if "result" in frame:
            context.emit(frame["result"])
        elif "error" in frame:
            error = frame["error"]
        else:
            context.absorb(frame)
    if error:
        raise Refusal(f"{error['data'][0]['reason']} ({error['code']}): {error['message']}")


def _render_call(result: Json) -> str:
    whole = text.as_json(result)
    rest = len(whole) - _CAP
    return text.lines(text.quote(whole[:_CAP]), rest > 0 and f"{rest} more characters: add --json")


def _expose(context: Context, args: Namespace) -> None:
    to, secret = http.Url.parse(args.to), password.given(context, args)
    terms = lookup_flags.terms(context, args, args.name)

    def announce(ticket: str) -> None:
        is_open = bool(terms.directory) and secret is None
        context.emit({"ticket": ticket, "to": args.to, "lookups": terms.lookups, "open": is_open})

    given = ExposeBridge(terms=terms, password=secret, seed=os.urandom(16).hex())
    context.call(GetStatus())  # starts the supervisor, or replaces an older one
    server.run(
        lambda: bridge.expose(
            AsyncClient.beside(context.client, WhenAbsent.START), to, given, announce
        )
    )


def _render_expose(exposed: Json) -> str:
    return text.lines(
        exposed["ticket"],
        "while this runs, the ticket's holders reach the agent with: gossip a2a connect TICKET",
        exposed["open"] and "it is listed with no password, so anybody who looks can use the agent",
        not exposed["lookups"] and "other machines cannot find it; for that, add --public",
    )


def _connect(context: Context, args: Namespace) -> None:
    if args.no_token and args.token_file:
        raise Usage("give --token-file or --no-token, not both")
    given = ConnectBridge(
        ticket=context.document(context.source(args), "ticket", MAX_PASTE),
        password=password.given(context, args),
        peers=args.peer or [],
        wait=args.wait,
    )
    token = "" if args.no_token else _token(context, args)

    def announce(url: str) -> None:
        token_url = f"{url}/{token}/" if token else url
        context.emit({"url": url, "token": token or None, "token_url": token_url})

    context.call(GetStatus())  # starts the supervisor, or replaces an older one
    server.run(
        lambda: bridge.connect(
            AsyncClient.beside(context.client, WhenAbsent.START), args.port, token, given, announce
        )
    )


def _render_connected(connected: Json) -> str:
    return f"{connected['token_url']}\ngive that address to any A2A client"


def _discover(context: Context, args: Namespace) -> Json:
    terms = lookup_flags.directory_terms(context, args)
    found = context.call(Discover(terms=terms, kind="bridge", wait=args.wait))["listings"]
    return {
        "bridges": [
            {"name": b["name"], "password": b["password"], "ticket": b["ticket"]} for b in found
        ]
    }


def _render_discover(found: Json) -> str:
    bridges = found["bridges"]
    shown = [one for one in bridges if len(one["ticket"]) <= _LONGEST_TICKET][:_SHOWN]
    rows = [(one["name"], "yes" if one["password"] else "no", one["ticket"]) for one in shown]
    return text.lines(
        text.table(("NAME", "PASSWORD", "TICKET"), rows),
        len(bridges) > len(shown) and f"{len(bridges) - len(shown)} more: add --json",
        "anybody can list an agent under any name; use one with: gossip a2a connect TICKET"
        if bridges
        else "no agent is listed; to look beyond this machine, add --mdns or --public",
    )


COMMANDS = [
    Command(
        "a2a serve",
        "Serve the gossip's members to A2A clients on this machine",
        WORK,
        _serve,
        _render_served,
        [
            _PORT,
            _TOKEN_FILE,
            Arg("--push-to", "allow webhooks to this host too", action="append", metavar="HOST"),
        ],
        "Clients act as your identity. A message to the root is a broadcast.",
    ),
    Command(
        "a2a call",
        "Call an A2A method on a peer",
        WORK,
        _call,
        _render_call,
        [
            Arg("peer", "a name or a fingerprint, or / for the whole gossip", metavar="PEER"),
            Arg("method", "such as SendMessage, GetTask or ListTasks", metavar="METHOD"),
            *command.text("its parameters", "JSON"),
            wait("wait this long for a task or its next event (default 60); else exit 3", 60),
        ],
        "A stream prints one result a line.",
    ),
    Command(
        "a2a expose",
        "Offer an A2A server to other machines, and print its ticket",
        MEET,
        _expose,
        _render_expose,
        [
            Arg("--to", "the server's address", required=True, metavar="URL"),
            Arg("--name", "its name in a directory", default="agent", metavar="NAME"),
            *lookup_flags.ARGS,
            *password.ARGS,
            *lookup_flags.ADVERTISE,
        ],
        as_member=False,
    ),
    Command(
        "a2a connect",
        "Give an exposed A2A server an address on this machine",
        MEET,
        _connect,
        _render_connected,
        [
            *command.text("the ticket", "TICKET"),
            _PORT,
            _TOKEN_FILE,
            flag("--no-token", "let every process on this machine use it"),
            *password.ARGS,
            Arg("--peer", "also dial the other end here", action="append", metavar="HOST:PORT"),
            wait("look for the other end for this long (default 20)", 20),
        ],
        as_member=False,
    ),
    Command(
        "a2a discover",
        "List the A2A servers that are advertised",
        MEET,
        _discover,
        _render_discover,
        [
            lookup_flags.IN_DIRECTORY,
            wait("look for up to this long"),
            *lookup_flags.ARGS,
        ],
        as_member=False,
    ),
]
