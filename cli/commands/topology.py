from gossip.cli.command import WATCH, Command
from gossip.protocol import text
from gossip.protocol.control.operations.peers import GetTopology
lazy from gossip.protocol.control.answers.peers import TopologyView

_HEADER = "NODE", "HOPS", "LINK", "MEMBERS", "NEIGHBOURS"
_SHOWN = 64


def render(answer: TopologyView) -> str:
    nodes = answer["nodes"]
    rows = [
        (
            node["node"][:6],
            node["hops"],
            node["link"] and f"{node['link']} ({node['reach']})",
            text.line(", ".join(node["members"]), 60),
            " ".join(other[:6] for other in node["neighbours"]),
        )
        for node in nodes[:_SHOWN]
    ]
    away = sum(not peer["online"] for peer in answer["peers"])
    return text.lines(
        f"{answer['gossip']}: {text.counted(len(nodes), 'node')} online, this one first",
        text.table(_HEADER, rows),
        len(nodes) > _SHOWN and f"{len(nodes) - _SHOWN} more: add --json",
        away and f"{text.counted(away, 'member')} offline: see `gossip peers`",
    )


COMMANDS = [
    Command(
        "topology",
        "Show which nodes are online, and how they are linked",
        WATCH,
        lambda context, _: context.call(GetTopology()),
        render,
    )
]
