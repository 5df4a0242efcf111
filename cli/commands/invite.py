import time
lazy import shlex
lazy from argparse import Namespace

from gossip.cli.command import AFTER_DASHES, MEET, Arg, Command, count, duration, flag
from gossip.cli.inputs import lookup_flags
from gossip.cli.output import joined
from gossip.protocol import text
from gossip.protocol.control.operations.invites import CloseGossip, ListInvites, RevokeInvite
lazy from gossip.cli.context import Context
lazy from gossip.cli.inputs.worker_command import worker_command
lazy from gossip.protocol.control.answers.invites import InviteList, NewInvite


def _invite(context: Context, args: Namespace) -> NewInvite:
    worker = worker_command(args.after_dashes) if args.after_dashes else []
    chosen = lookup_flags.lookups(context, args)
    minted = context.agent.invite(
        ttl=args.ttl,
        uses=0 if args.unlimited else args.uses,
        lookups=chosen.lookups,
        relays=chosen.relays,
        trust=args.trust,
    )
    words = ["--trust"] * args.trust + ["--password"] * minted["password"]
    words += ["--", *worker, "--allow-machine", minted["machine"]] if worker else []
    minted["command"] = f"{joined.command_for(minted['invite'])} {shlex.join(words)}".rstrip()
    return minted


def _render(minted: NewInvite) -> str:
    members = "1 member" if minted["uses"] == 1 else f"{minted['uses']} members"
    uses = f"{members}, while you are online" if minted["uses"] else "any number of members"
    left = text.age(minted["expires"] - time.time() + 1)
    return text.lines(
        *minted.get("notes", ()),
        f"invite {minted['id']} lasts {left}, and lets in {uses}. "
        f"Whoever has it can join {minted['gossip']}, with:",
        minted.get("command") or joined.command_for(minted["invite"]),
    )


def _render_list(answer: InviteList) -> str:
    rows = [
        (
            minted["id"],
            "revoked" if minted["revoked"] else text.age(minted["expires"] - time.time()),
            f"{minted['used']} of {minted['uses']}" if minted["uses"] else "not counted",
        )
        for minted in answer["invites"]
    ]
    return text.table(("INVITE", "GOOD FOR", "USES"), rows) or "no invites"


COMMANDS = [
    Command(
        "invite",
        "Let another machine into a gossip that you own, with one line to paste there",
        MEET,
        _invite,
        _render,
        [
            Arg(AFTER_DASHES, "after --: `work …`, to start there", nargs="*", metavar="COMMAND"),
            *lookup_flags.ARGS,
            flag("--trust", "it is your own machine: the two trust all of each other's agents"),
            Arg("--ttl", "as in 90s, 30m, 24h (the default) or 7d", type=duration, default="24h"),
            Arg("--uses", "identities to let in (default 1)", type=count, default=1, metavar="N"),
            flag("--unlimited", "let in any number, until it expires"),
        ],
        "A lookup flag opens this repository's own gossip to other machines. Your node counts the "
        "uses, so it must be online. Any member redeems an unlimited invite.",
    ),
    Command(
        "invite list",
        "List your invites that have not expired",
        MEET,
        lambda context, _: context.call(ListInvites()),
        _render_list,
    ),
    Command(
        "invite revoke",
        "Revoke an invite",
        MEET,
        lambda context, args: context.call(RevokeInvite(id=args.id)),
        lambda answer: f"revoked {answer['revoked']}; whoever already came in on it stays",
        [Arg("id", "the invite, or its id", metavar="ID")],
    ),
    Command(
        "invite close",
        "Keep a gossip that an invite opened to this machine again",
        MEET,
        lambda context, _: context.call(CloseGossip()),
        lambda closed: (
            f"{closed['name']} no longer reaches beyond this machine. Other machines are still its "
            "members; to remove one, run `gossip expel`."
        ),
    ),
]
