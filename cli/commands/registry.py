lazy from argparse import Namespace

from gossip.cli.command import SHARE, Arg, Command
from gossip.cli.context import listed
from gossip.cli.knowledge import render
from gossip.protocol import text
from gossip.protocol.control.operations.signing import SignAnnouncement
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.knowledge import insights, registry
lazy from gossip.protocol.control.answers.insights import Announced
lazy from gossip.protocol.keys.records import Announcement, Record


def _announce(context: Context, args: Namespace) -> Json:
    chosen = [insights.checked(context, id)["record"] for id in listed(args.insight)]
    announcement = Announcement(tuple(listed(args.address)), tuple(listed(args.capability)))
    record = context.call(SignAnnouncement(announcement=announcement))["record"]
    written = registry.write(context, args.registry, [record, *chosen])
    return {"fingerprint": Record.read(record).fingerprint, "written": written}


def _lookup(context: Context, args: Namespace) -> Announced:
    return registry.lookup(context, args.registry, args.fingerprint)


def _render_written(answer: Json) -> str:
    return text.lines(
        *(f"wrote {text.line(path)}" for path in answer["written"]),
        f"next: commit and push; others run `gossip registry lookup {answer['fingerprint']}`",
    )


def _render_found(found: Announced) -> str:
    rows = [(i["id"], i["topic"], "| " + text.line(i["text"], 100)) for i in found["insights"]]
    trust = (
        "" if found["trusted"] else f"`gossip trust add {found['fingerprint']}`, look again, then "
    )
    return text.lines(
        f"verified the announcement of {render.signer(found)}, from {render.day(found['issued'])}",
        *(
            f"{field}:\n{text.quote('\n'.join(items))}"
            for field, items in (
                ("addresses", found["addresses"]),
                ("capabilities", found["capabilities"]),
            )
            if items
        ),
        text.table(("INSIGHT", "TOPIC", "LESSON"), rows),
        found["remaining"] and f"{text.counted(found['remaining'], 'older insight')} not shown",
        found["ignored"]
        and f"{text.counted(found['ignored'], 'insight')} ignored: lapsed, or not as signed",
        rows and f"to keep one: {trust}`gossip insight adopt ID`",
    )


def _repeatable(name: str, help: str, metavar: str) -> Arg:
    return Arg(name, f"{help}; repeatable", action="append", metavar=metavar)


COMMANDS = [
    Command(
        "registry announce",
        "Write your signed announcement into a repository or folder",
        SHARE,
        _announce,
        _render_written,
        [
            Arg("--registry", "the folder (default: this one)", default=".", metavar="DIR"),
            _repeatable("--address", "where you can be reached, such as a relay's URL", "ADDRESS"),
            _repeatable("--capability", "something that you can do", "WORD"),
            _repeatable("--insight", "publish this insight of yours too", "ID"),
        ],
        "It holds your name, your key and only what you give here. Committing it is up to you.",
    ),
    Command(
        "registry lookup",
        "Fetch a key's announcement and insights, and verify them",
        SHARE,
        _lookup,
        _render_found,
        [
            Arg("fingerprint", "all 32 digits", metavar="FINGERPRINT"),
            Arg(
                "--registry",
                "a folder (default: this one) or a git URL",
                default=".",
                metavar="WHERE",
            ),
        ],
    ),
]
