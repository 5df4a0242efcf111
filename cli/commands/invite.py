import time

from gossip.cli.command import MEET, Arg, Command, count, duration, flag
from gossip.cli.output import joined
from gossip.protocol import text
from gossip.protocol.control.operations.invites import ListInvites, MintInvite, RevokeInvite
lazy from gossip.protocol.control.answers.invites import InviteList, NewInvite


def _render(minted: NewInvite) -> str:
    members = "1 member" if minted["uses"] == 1 else f"{minted['uses']} members"
    uses = f" for {members}, while you are online," if minted["uses"] else ""
    left = text.age(minted["expires"] - time.time() + 1)
    return text.lines(
        f"invite {minted['id']} is good{uses} for {left}. Whoever has it can join, with:",
        joined.command_for(minted["invite"]),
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
        "Mint an invite to an invite-only gossip that you created",
        MEET,
        lambda context, args: context.call(
            MintInvite(ttl=args.ttl, uses=0 if args.unlimited else args.uses)
        ),
        _render,
        [
            Arg("--ttl", "as in 90s, 30m, 24h (the default) or 7d", type=duration, default="24h"),
            Arg("--uses", "identities to let in (default 1)", type=count, default=1, metavar="N"),
            flag("--unlimited", "let in any number, until it expires"),
        ],
        "Your node counts the uses, so it must be online. Any member redeems an unlimited invite.",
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
]
