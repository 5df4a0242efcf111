import os
lazy from argparse import Namespace

from gossip.cli.command import TRUST, Arg, Command, flag
from gossip.cli.inputs import password
from gossip.cli.inputs.force import FORCE
from gossip.cli.output import trust
from gossip.cli.output.trust import who
from gossip.protocol import text
from gossip.protocol.control.operations.identities import (
    CreateIdentity,
    DeleteIdentity,
    ExportIdentity,
    ImportIdentity,
    ListIdentities,
    ShowIdentity,
    UseIdentity,
)
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.actors.client import launcher
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.inputs import key_files
lazy from gossip.cli.inputs.project import project_folder
lazy from gossip.protocol.control.answers.identities import (
    IdentityList,
    IdentityView,
    ProjectIdentity,
)
lazy from gossip.protocol.keys import passphrase

_WHICH = Arg("name", "an identity (default: yours)", nargs="?", metavar="NAME")
_PROJECT = flag("--project", "commands in this repository act as it, with no --as")
_PASSPHRASE = Arg("--passphrase-file", "it is in this file, or - for stdin", metavar="F")


def _folder(context: Context) -> str:
    return project_folder(context.permissions)


def _passphrase(context: Context, path: str | None, what: str = "passphrase") -> str:
    return password.from_file(context, path, what) if path else password.from_prompt(context, what)


def _new_passphrase(context: Context, path: str | None) -> str:
    """A typed one is asked for twice, since a slip would lock its owner out for good."""
    is_typed = not path and context.permissions.stdin().isatty()
    chosen = _passphrase(context, path, "new passphrase")
    if is_typed and _passphrase(context, None, "once more") != chosen:
        raise Refusal("the two differ; nothing was changed")
    return chosen


def _create(context: Context, args: Namespace) -> IdentityView:
    project = _folder(context) if args.project else None
    return context.call(CreateIdentity(name=args.name, project=project))


def _use(context: Context, args: Namespace) -> ProjectIdentity:
    if bool(args.name) == args.none:
        raise Usage("give a name, or --none")
    return context.call(UseIdentity(name=args.name, project=_folder(context)))


def _export(context: Context, args: Namespace) -> Json:
    if args.output == "-":
        raise Usage("a private key is never printed; give --output a file's name")
    exported = context.call(ExportIdentity(name=args.name))
    data = bytes.fromhex(exported["secret"])
    identity = {key: value for key, value in exported.items() if key != "secret"}
    if locked := bool(args.passphrase or args.passphrase_file):
        data = passphrase.lock(data, _new_passphrase(context, args.passphrase_file), os.urandom)
    key_files.write_export(context.path(args.output), data, args.force)
    return identity | {"output": args.output, "locked": locked}


def _import(context: Context, args: Namespace) -> IdentityView:
    data = key_files.read_export(context.document(context.open(args.path), "identity"))
    if passphrase.is_locked(data):
        data = passphrase.unlock(data, _passphrase(context, args.passphrase_file))
    project = _folder(context) if args.project else None
    return context.call(ImportIdentity(secret=data.hex(), name=args.name, project=project))


def _set_passphrase(context: Context, args: Namespace) -> Json:
    home = context.client.home
    if args.remove and not key_files.has_passphrase(home):
        raise Refusal("this home has no passphrase")
    if not key_files.has_passphrase(home):
        context.call(ListIdentities())  # a new home gets its key
    key = key_files.stored_key(home)
    if passphrase.is_locked(key):
        key = passphrase.unlock(key, _passphrase(context, args.old_file, "present passphrase"))
    if not args.remove:
        key = passphrase.lock(key, _new_passphrase(context, args.passphrase_file), os.urandom)
    key_files.replace_key(home, key)
    return {"passphrase": not args.remove}


def _lock(context: Context, args: Namespace) -> Json:
    if not key_files.has_passphrase(context.client.home):
        raise Refusal("this home has no passphrase; set one with `gossip id passphrase`")
    context.client.stop()
    return {"locked": True}


def _unlock(context: Context, args: Namespace) -> Json:
    home = context.client.home
    if not key_files.has_passphrase(home):
        raise Refusal("this home has no passphrase, so it is never locked")
    key = passphrase.unlock(key_files.stored_key(home), _passphrase(context, args.passphrase_file))
    launcher.start(home, key).close()
    return {"locked": False}


def _render(identity: IdentityView) -> str:
    return text.lines(
        who(identity),
        *(f"project: {text.line(folder)}" for folder in identity["projects"]),
        identity["gossips"] and f"gossips: {', '.join(identity['gossips'])}",
        identity["contacts"] and f"contacts: {identity['contacts']}",
        *identity.get("notes", ()),
    )


def _render_list(answer: IdentityList) -> str:
    rows = [
        (
            identity["name"],
            identity["fingerprint"],
            ", ".join(identity["gossips"]),
            identity["contacts"] or None,
            ", ".join(identity["projects"]),
        )
        for identity in answer["identities"]
    ]
    header = "NAME", "FINGERPRINT", "GOSSIPS", "CONTACTS", "PROJECT"
    return trust.table(header, rows) or "no identities; `gossip id create NAME` makes one"


def _render_export(done: Json) -> str:
    care = "its passphrase opens it" if done["locked"] else "whoever has it can act as you"
    identity = who({"name": done["name"], "fingerprint": done["fingerprint"]})
    return f"saved {identity} to {text.line(done['output'])}; {care}"


COMMANDS = [
    Command(
        "id",
        "Show your name and fingerprint",
        TRUST,
        lambda context, _: context.call(ShowIdentity()),
        _render,
        details="See also `gossip id` followed by list, show, create, use, export, import, "
        "delete, passphrase, lock or unlock.",
    ),
    Command(
        "id list",
        "List this home's identities",
        TRUST,
        lambda context, _: context.call(ListIdentities()),
        _render_list,
    ),
    Command(
        "id show",
        "Show one identity",
        TRUST,
        lambda context, args: context.call(ShowIdentity(name=args.name)),
        _render,
        [_WHICH],
    ),
    Command(
        "id create",
        "Make an identity, with its own contacts, inbox and history",
        TRUST,
        _create,
        _render,
        [Arg("name", "its name", metavar="NAME"), _PROJECT],
    ),
    Command(
        "id delete",
        "Take an identity out of its gossips, and erase its key",
        TRUST,
        lambda context, args: context.call(DeleteIdentity(name=args.name, force=args.force)),
        lambda identity: f"deleted {who(identity)}",
        [
            Arg("name", "an identity", metavar="NAME"),
            flag("--force", "even if it has unread mail, open tasks or open runs"),
        ],
        "A key cannot be made again. To keep a copy, first run `gossip id export`.",
    ),
    Command(
        "id use",
        "Choose the identity that commands in this repository act as",
        TRUST,
        _use,
        lambda done: f"{text.line(done['project'])} uses {done['name'] or 'the default identity'}",
        [Arg("name", "an identity", nargs="?", metavar="NAME"), flag("--none", "the default")],
    ),
    Command(
        "id export",
        "Save an identity's private key, contacts and trust to a file",
        TRUST,
        _export,
        _render_export,
        [
            _WHICH,
            Arg("--output", "a new file, which only you can read", required=True, metavar="PATH"),
            FORCE,
            flag("--passphrase", "ask for a passphrase to lock it with"),
            _PASSPHRASE,
        ],
    ),
    Command(
        "id import",
        "Add an exported identity to this home",
        TRUST,
        _import,
        _render,
        [
            Arg("path", "the file, or - for stdin", metavar="PATH"),
            Arg("--name", "call it this here", metavar="NAME"),
            _PROJECT,
            _PASSPHRASE,
        ],
    ),
    Command(
        "id passphrase",
        "Set, change or remove the passphrase on this home's keys and history",
        TRUST,
        _set_passphrase,
        lambda done: (
            "passphrase set: once the supervisor stops, `gossip id unlock` starts it again"
            if done["passphrase"]
            else "passphrase removed"
        ),
        [
            _PASSPHRASE,
            Arg("--old-file", "the present passphrase is in this file", metavar="F"),
            flag("--remove", "keep none"),
        ],
        "Nothing can recover a home whose passphrase is lost.",
    ),
    Command(
        "id lock",
        "Stop the supervisor, so that nothing is readable without the passphrase",
        TRUST,
        _lock,
        lambda _: "locked; mail waits for you until `gossip id unlock`",
    ),
    Command(
        "id unlock",
        "Start the supervisor of a home that has a passphrase",
        TRUST,
        _unlock,
        lambda _: "unlocked until the supervisor stops",
        [_PASSPHRASE],
    ),
]
