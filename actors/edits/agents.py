"""The sessions that hooks have spoken for, joined or not, and what each has been told."""

from collections.abc import Collection, Iterable, Mapping

from attrs import define, field

from gossip.actors.scopes.scopes import Home
from gossip.actors.sessions.waker import members_named
from gossip.actors.store.sessions import Session
from gossip.protocol.control.operations.edits import Activity
from gossip.protocol.control.operations.wakes import Beat
from gossip.protocol.edits.overlap import Overlap

_REMEMBERED = 500


@define(eq=False)
class Agent:
    session: str
    name: str = ""  # only while it is live and has joined
    checkout: str = ""
    branch: str = ""
    heard_at: float = 0.0
    warned: set[str] = field(factory=set)  # overwrites that it has been refused
    _told: dict[tuple[str, str], bool] = field(factory=dict)  # of a conflict? By path and author

    def untold(self, found: Iterable[Overlap], editing: Collection[str]) -> list[Overlap]:
        """Each is told once while the agent edits that file, and again if it turns to conflict."""
        self._told = {key: value for key, value in self._told.items() if key[0] in editing}
        news = [o for o in found if self._told.get((o.path, o.who), -1) < o.conflicts]
        self._told |= {(overlap.path, overlap.who): overlap.conflicts for overlap in news}
        return news


def session_key(session: Beat | Session) -> str:
    return f"{session.harness} {session.id}"


class Agents:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._all: dict[str, Agent] = {}  # the least recently heard first
        self._folders: set[str] = set()
        self.live: list[Agent] = []

    def of(self, session: str) -> Agent:
        agent = self._all[session] = self._all.pop(session, Agent(session))
        if len(self._all) > _REMEMBERED:
            del self._all[next(iter(self._all))]
        return agent

    def seat(self, holders: Mapping[str, Session]) -> list[Agent]:
        """Take in who is live. Returns those that have gained or lost a name."""
        before, self.live = {agent: agent.name for agent in self.live}, []
        for agent in before:
            agent.name = ""
        for name, session in holders.items():
            if members_named(self._home, name):
                self.live.append(agent := self.of(session_key(session)))
                agent.name, agent.checkout = name, agent.checkout or session.folder
        self._folders = {session.folder for session in holders.values()}
        return [agent for agent in {*before, *self.live} if agent.name != before.get(agent)]

    def may_look(self, activity: Activity) -> bool:
        """Only in a repository that the user has started an agent in.

        git obeys a repository's settings, and hooks run outside any sandbox. So an agent must not
        be able to have one looked at that it has made itself.
        """
        return bool({activity.checkout, activity.repository.removesuffix("/.git")} & self._folders)

    def colleagues(self, me: Agent) -> list[Agent]:
        """The other live agents in its gossips."""
        nodes = [member.node for member in members_named(self._home, me.name)]
        names = {member.name for node in nodes for member in node.members.values()}
        return [agent for agent in self.live if agent is not me and agent.name in names]
