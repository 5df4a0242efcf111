"""The actor that exchanges edits with agents on other machines, where trust allows it."""

from gossip.actors.edits.edits import Edits, GuardSettings, RemoteAgent, RemoteAgents, TakeSurvey
from gossip.actors.logs.addressed import show_to
from gossip.actors.logs.roster import survey_roster
from gossip.actors.scopes.scopes import Home, Member, ScopedActor
from gossip.actors.sessions.waker import members_named
from gossip.actors.store import addressed, trust
from gossip.actors.store.database import Db
from gossip.protocol.edits.overlap import SUBJECT, SharedEdits

_MAX_AUDIENCE = 32


class EditSharing(ScopedActor[Home, None]):
    name = "edit sharing"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._names: set[str] = set()  # the agents that were live at the last exchange

    @classmethod
    def wanted(cls, home: Home) -> bool:
        return home.config.of(GuardSettings).guard

    async def start(self) -> None:
        self.nursery.start_soon(self.scope.bell.follow, self._exchange)

    async def _exchange(self) -> None:
        edits = self.scope.address(Edits)
        local = (await edits.ask(TakeSurvey())).local
        remote = {
            name: [
                agent
                for member in members_named(self.scope, name)
                for agent in await _exchange(member, local.get(name))
            ]
            for name in {*local, *self._names}
        }
        self._names = set(local)
        await edits.tell(RemoteAgents(remote))


async def _exchange(member: Member, mine: SharedEdits | None) -> list[RemoteAgent]:
    """Returns the trusted agents that are online, whether or not they show anything."""
    agents = {
        key: entry
        for key, entry in (await survey_roster(member.node)).items()
        if mine and entry.reach not in (None, "local") and entry.about.state not in ("", "gone")
    }

    def look(db: Db) -> dict[bytes, SharedEdits]:
        theirs = addressed.received(db, member.node.row, SUBJECT, member.key, SharedEdits)
        trusted = [key for key in agents if trust.trusted(db, member.key, key)]
        return {key: theirs.get(key, SharedEdits()) for key in trusted[:_MAX_AUDIENCE]}

    shown = await member.transact(look) if agents else {}
    await show_to(member, SUBJECT, mine, shown)
    return [RemoteAgent(agents[key].name, agents[key].fingerprint, shown[key]) for key in shown]
