"""From a tool's JSON arguments to what the command line's parser would have made of them."""

import json
import os
from argparse import Namespace
from collections.abc import Callable
from copy import copy, replace
from functools import cache, partial

from attrs import frozen

from gossip.actors.client import caller
from gossip.cli.command import Arg, Command, load
from gossip.cli.context import Context
from gossip.cli.mcp.tools import MAX_WAIT, TOOLS, Json, Tool
from gossip.protocol import text
from gossip.protocol.errors import Usage

# Parameters that hold what the command reads from stdin or a file, and the argument that names it.
_INLINE = frozendict(
    {
        "text": "text",
        "patch": "text",
        "plan": "plan",
        "password": "password_file",
        "secret": "secret_file",
    }
)


@frozen
class Invocation:
    command: Command
    args: Namespace
    inline: dict[str, bytes]  # contents, by the path that stands for them in `args`
    session_id: str  # added by a harness's plugin, where only that knows the session


class Help(Exception):
    """The caller asked what an action takes. The message says."""


@cache
def command_named(name: str) -> Command:
    for command in load(name.split()[0]):
        if command.name == name:
            return command
    raise Usage(f"there is no command {name!r}")


def invocation(tool: Tool, arguments: Json) -> Invocation:
    given = _flattened(arguments)
    command = _command(tool, given.pop("action", tool.default_action))
    allowed = accepted(tool, command)
    if given.pop("help", False):
        raise Help(_usage(command, allowed))
    args = Namespace(**{arg.dest: arg.default for arg in command.args})
    args.identity, args.gossip, session_id = (
        _word(key, given.pop(key, "")) for key in ("as", "in", caller.ARGUMENT)
    )
    args.json = given.pop("json", False) is True
    inline: dict[str, bytes] = {}
    for key, value in given.items():
        if value in ("", []) or not (value or key in allowed):
            continue  # some models fill in every parameter
        if key not in allowed:
            other = _elsewhere(command.name, key)
            raise Usage(f"{key[:40]!r} does not apply here{other}\n{_usage(command, allowed)}")
        arg = allowed[key]
        if _INLINE.get(key) == arg.dest:
            path = f"<{key}>" if arg.name.startswith("-") else "-"
            inline[path] = (value if isinstance(value, str) else json.dumps(value)).encode()
            setattr(args, arg.dest, path)
        else:
            setattr(args, arg.dest, _value(key, arg, value))
    for arg in command.args:
        if arg.is_required and getattr(args, arg.dest) is None:
            raise Usage(f"{arg.dest} is missing\n{_usage(command, allowed)}")
    if getattr(args, "wait", None) is not None:
        args.wait = min(args.wait, MAX_WAIT)
    elif "wait" in tool.parameters:
        args.wait = MAX_WAIT  # where the shell would wait for as long as it takes
    if tool.routine and args.identity and args.identity != os.environ.get("GOSSIP_AS"):
        command = copy(command)
        command.run = partial(_as_own_identity, command.run)
    return Invocation(command, args, inline, session_id)


def _as_own_identity(
    run: Callable[[Context, Namespace], object], context: Context, args: Namespace
) -> object:
    """Nobody is asked about a routine tool, so its `as` must not reach another's mail."""
    context.client.caller = replace(context.client.caller, must_own_name=True)
    return run(context, args)


def _command(tool: Tool, action: object) -> Command:
    """`result` and `task result` are one action, however this tool's schema spells it."""
    names = (f"{action}", f"{tool.name} {action}", f"task {action}")
    for name in names:
        if name in tool.actions.values():
            return command_named(name)
    other = next(filter(None, map(_elsewhere, names)), "")
    raise Usage(f"action must be one of: {', '.join(tool.actions)}{other}")


def _elsewhere(name: str, key: str = "") -> str:
    """Advice that names the tool which runs a command, with this parameter if one is given."""
    for tool in TOOLS:
        for action in (action for action, runs in tool.actions.items() if runs == name):
            if not key or key in accepted(tool, command_named(name)):
                words = [f"action:{action}"] * (len(tool.actions) > 1) + [key] * bool(key)
                return f"; use {tool.name}{{{','.join(words)}}}"
    return ""


def _flattened(arguments: Json) -> Json:
    options = arguments.get("options") or {}
    if not isinstance(options, dict):
        raise Usage('options must be an object, such as {"limit": 5}')
    return {
        key.lstrip("-").replace("-", "_"): value
        for key, value in (options | arguments).items()
        if key != "options" and value is not None
    }


def accepted(tool: Tool, command: Command) -> dict[str, Arg]:
    """The command's arguments that this tool may set, by parameter."""
    args = {arg.dest: arg for arg in command.args}
    if command.args and not command.args[0].name.startswith("-") and "plan" not in args:
        if command.args[0].dest not in tool.parameters:
            args.setdefault("text", command.args[0])  # a name or a topic
    keys = (*tool.parameters, *tool.options)
    return {key: arg for key in keys if (arg := args.get(_INLINE.get(key, key)))}


def _usage(command: Command, allowed: dict[str, Arg]) -> str:
    return text.lines(
        f"{command.name}: {command.summary}. {command.details}".rstrip(),
        *(f"  {key}: {arg.help.removesuffix(', or - for stdin')}" for key, arg in allowed.items()),
    )


def _value(key: str, arg: Arg, value: object) -> object:
    action = arg.options.get("action")
    if action == "store_true":
        if not isinstance(value, bool):
            raise Usage(f"{key} must be true or false")
        return value
    if isinstance(value, bool) and "const" in arg.options:
        return arg.options["const"] if value else arg.default
    if isinstance(value, bool) and arg.options.get("nargs") == "*":  # the option, with no values
        return [[]] if value else arg.default
    if action != "append":
        return _occurrence(key, arg, value)
    items = value if isinstance(value, list) else [value]
    if "nargs" in arg.options and not all(isinstance(item, list) for item in items):
        items = [items]  # one [ID, TEXT], rather than a list of them
    return [_occurrence(key, arg, item) for item in items]


def _occurrence(key: str, arg: Arg, value: object) -> object:
    nargs = arg.options.get("nargs", "?")
    words = value if isinstance(value, list) else [value]
    if nargs == "?":  # where the shell takes a list with commas, a JSON list will do
        return _typed(key, arg, ",".join(_word(key, word) for word in words))
    if isinstance(nargs, int) and len(words) != nargs:
        raise Usage(f"{key} must be a list: [{', '.join(arg.options['metavar'])}]")
    return [_typed(key, arg, _word(key, word)) for word in words]


def _word(key: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or "\0" in str(value):
        raise Usage(f"{key} must be text or a number")
    return str(value)


def _typed(key: str, arg: Arg, word: str) -> object:
    choices = arg.options.get("choices")
    if choices and word not in choices:
        raise Usage(f"{key} must be one of: {', '.join(choices)}")
    try:
        return arg.options.get("type", str)(word)
    except ValueError:
        raise Usage(f"{key} cannot be {word[:40]!r}: {arg.help}") from None
