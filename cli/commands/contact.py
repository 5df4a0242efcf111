lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import TRUST, Arg, Command, duration, flag, wait
from gossip.cli.context import MAX_PASTE
from gossip.cli.inputs import lookup_flags
from gossip.cli.output import trust
from gossip.cli.output.trust import NAME, PEER, left, who
from gossip.protocol import text
from gossip.protocol.control.operations.contacts import (
    AcceptContact,
    AddContact,
    BlockKey,
    InviteContact,
    ListContacts,
    RemoveContact,
    RevokeCode,
    UnblockKey,
    VerifyContact,
)
from gossip.protocol.errors import Usage
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.contacts import ContactList, NewCode, NewContact

_CONTACT = Arg("peer", "a contact's name or fingerprint", metavar="CONTACT")
_ONLY_HERE = "this works on this machine only; to reach another, add --public or --relay=URL"


def _add(context: Context, args: Namespace) -> NewContact:
    ways = lookup_flags.lookups(context, args)
    return context.call(AddContact(peer=args.peer, name=args.name, ways=ways, wait=args.wait))


def _invite(context: Context, args: Namespace) -> NewCode:
    if args.permanent and args.ttl is not None:
        raise Usage("give --ttl or --permanent, not both")
    ttl = InviteContact.ttl if args.ttl is None else args.ttl
    ways = lookup_flags.lookups(context, args)
    return context.call(InviteContact(ways=ways, permanent=args.permanent, ttl=ttl))


def _accept(context: Context, args: Namespace) -> NewContact:
    invite = context.document(context.source(args), "invite", MAX_PASTE)
    return context.call(AcceptContact(invite=invite, name=args.name, wait=args.wait))


def _render_new(contact: NewContact, pending: str) -> str:
    is_connected = contact["state"] == "connected"
    return text.lines(
        f"{who(contact)} is your contact" if is_connected else f"{who(contact)} is pending",
        f"next: `gossip msg {contact['name']} TEXT`" if is_connected else pending,
        *contact.get("notes", ()),
    )


def _render_added(contact: NewContact) -> str:
    theirs = f"gossip contact add {contact['me']['fingerprint']}"
    is_local = contact["lookups"] == ["loopback"]
    advice = f"next: have them run `{theirs}`" + ("" if is_local else ", with the same flags")
    return _render_new(contact, text.lines(advice, is_local and _ONLY_HERE))


def _render_accepted(contact: NewContact) -> str:
    return _render_new(
        contact,
        "its sender has not answered; this finishes by itself once you are both online"
        + ("\nthe invite works on its own machine only" * (contact["lookups"] == ["loopback"])),
    )


def _render_invite(made: NewCode) -> str:
    life = "until revoked" if made["permanent"] else f"once, within {left(made['expires'])}"
    return text.lines(
        f"invite {made['id']} works {life}; `gossip contact revoke {made['id']}` ends it",
        made["lookups"] == ["loopback"] and _ONLY_HERE,
        *made.get("notes", ()),
        "send these two lines privately:\n",
        f"{who(made['me'])} invites you to be contacts on gossip. Run:",
        # Other users can read a process's arguments, and `echo` is no process.
        f"echo {made['invite']} | gossip contact accept -",
    )


def _render_list(answer: ContactList) -> str:
    contacts = [
        (
            contact["name"],
            contact["fingerprint"],
            contact["state"],
            "yes" if contact["online"] else "no",
            "yes" if contact["verified"] else "no",
        )
        for contact in answer["contacts"]
    ]
    invites = [
        (i["id"], "permanent" if i["permanent"] else "single-use", left(i["expires"]))
        for i in answer["invites"]
        if i["state"] == "live"
    ]
    return text.lines(
        trust.table(("CONTACT", "FINGERPRINT", "STATE", "ONLINE", "VERIFIED"), contacts)
        or "no contacts; `gossip contact invite` makes an invite to send",
        *(f"{c['name']}: {c['problem']}" for c in answer["contacts"] if c["problem"]),
        trust.table(("INVITE", "KIND", "LEFT"), invites),
    )


def _on_peer(
    verb: str,
    kind: type[BlockKey | UnblockKey | RemoveContact],
    summary: str,
    done: str,
    peer: Arg = PEER,
) -> Command:
    return Command(
        f"contact {verb}",
        summary,
        TRUST,
        lambda context, args: context.call(kind(peer=args.peer)),
        lambda answer: done.format(who(answer)),
        [peer],
    )


COMMANDS = [
    Command(
        "contact invite",
        "Make an invite that turns whoever accepts it into a contact",
        TRUST,
        _invite,
        _render_invite,
        [
            Arg("--ttl", "how long it lasts (default 7d)", type=duration),
            flag("--permanent", "for any number of people, until you revoke it"),
            *lookup_flags.ARGS,
        ],
        "`gossip msg` and `gossip task` reach a contact with no gossip in common.",
    ),
    Command(
        "contact accept",
        "Accept an invite, which makes you and its sender contacts",
        TRUST,
        _accept,
        _render_accepted,
        [
            *command.text("the invite", "INVITE"),
            NAME,
            wait("wait this long for its sender (default 15); exit 3 if it is away", 15),
        ],
    ),
    Command(
        "contact add",
        "Pin a fingerprint as a contact; its owner adds yours",
        TRUST,
        _add,
        _render_added,
        [
            PEER,
            NAME,
            Arg("--wait", "wait this long for them", type=command.seconds, metavar="S"),
            *lookup_flags.ARGS,
        ],
        "Adding one again changes its name or its lookups.",
    ),
    Command(
        "contact list",
        "List your contacts and your invites",
        TRUST,
        lambda context, _: context.call(ListContacts()),
        _render_list,
    ),
    Command(
        "contact verify",
        "Check a contact's pinned key against the fingerprint that its owner gives you",
        TRUST,
        lambda context, args: context.call(
            VerifyContact(peer=args.peer, fingerprint=" ".join(args.fingerprint))
        ),
        lambda contact: f"verified {who(contact)}",
        [_CONTACT, Arg("fingerprint", "from their `gossip id`", nargs="+", metavar="FINGERPRINT")],
        "Get it by another way than the invite came. A mismatch blocks the key.",
    ),
    Command(
        "contact revoke",
        "End an invite; those who have accepted it stay",
        TRUST,
        lambda context, args: context.call(RevokeCode(id=args.id)),
        lambda invite: f"revoked invite {invite['id']}",
        [Arg("id", "the invite's id, or the invite", metavar="ID")],
    ),
    _on_peer(
        "block",
        BlockKey,
        "Refuse a key's mail, tasks and writes to the documents, everywhere",
        "blocked {}: this machine takes none of its mail, tasks or writes to the documents, and "
        "its trust and grants have ended.\nIt can still read your broadcasts and the documents, "
        "other members still hear it, and it can come back under a new key. To shut its machine "
        "out, an owner runs `gossip expel`.",
    ),
    _on_peer("unblock", UnblockKey, "Hear from a key again", "unblocked {}"),
    _on_peer(
        "remove", RemoveContact, "End a contact, with its trust and grants", "removed {}", _CONTACT
    ),
]
