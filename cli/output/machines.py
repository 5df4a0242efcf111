"""A gossip's machines, in words."""

from gossip.cli.output import trust
from gossip.protocol import text
lazy from gossip.protocol.control.answers.owners import (
    EndedTask,
    Expulsion,
    MachineList,
    MachineView,
)

_NAMES_SHOWN = 6


def _members(machine: MachineView) -> str:
    names = [member["name"] for member in machine["members"]]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def table(answer: MachineList) -> str:
    rows = [
        (
            machine["machine"],
            machine["host"] + (" (this one)" if machine["local"] else ""),
            "owner" if machine["owner"] else "member",
            {True: "yes", False: "not yet", None: None}[machine.get("told")],
            _members(machine),
        )
        for machine in answer["machines"]
    ]
    return trust.table(("MACHINE", "HOST", "ROLE", "TOLD", "IDENTITIES"), rows)


def _ended(tasks: list[EndedTask]) -> str:
    answered = [task for task in tasks if task["has_result"]]
    return text.lines(
        tasks and f"This has failed {text.counted(len(tasks), 'open task')} with that machine.",
        *(
            f"Task {task['task']} already had a result, which is kept: "
            f"`gossip task show {task['task']} --as {task['of']}`."
            for task in answered[:_NAMES_SHOWN]
        ),
        len(answered) > _NAMES_SHOWN and "`gossip task list` shows the others.",
    )


def expulsion(answer: Expulsion) -> str:
    gone, remaining = answer["expelled"], answer["machines"]
    source = (
        "the relay or any member that has it" if answer["at_relay"] else "any member that has it"
    )
    return text.lines(
        f"Expelled the machine of {_members(gone) or gone['machine']} from {answer['gossip']}, "
        "and changed the key.",
        _ended(answer["tasks"]),
        "Only this machine remains."
        if len(remaining) == 1
        else "These machines remain. If one of them is the same person's, expel it too:\n"
        + table(answer),
        not all(machine["told"] for machine in remaining)
        and f"A machine that is not yet told gets the new key from {source}. "
        "Until then, the expelled one may read what it writes.",
        "The hash and all earlier invites now let no new machine in. To add one, run "
        "`gossip invite`.",
        sum(machine["owner"] for machine in remaining) == 1
        and len(remaining) > 1
        and "This is the only owner. Name a second with `gossip owners add PEER`.",
        *answer.get("notes", ()),
    )
