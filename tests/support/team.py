"""A plugin, for tests that leave their supervisor running and so can share one."""

from contextlib import closing

import pytest

from gossip.actors.client import launcher
from tests.support.inline import Inline, InlineAgents
from tests.support.processes import Agents


@pytest.fixture(scope="session")
def shared_home():
    with closing(Agents()) as agents:
        (owner := agents("")).configure()
        home = owner.home
        launcher.start(str(home)).close()
        yield home


@pytest.fixture
def team(shared_home):
    """Makes agents in a new gossip, with a new folder as `cwd`."""
    agents, made = InlineAgents(), []

    def gossip(*names):
        made.extend(Inline(agents, name, shared_home) for name in names)
        hash = made[0].json("create", "test")["hash"]
        for agent in made[1:]:
            agent.run("join", hash)
        return made

    with closing(agents):
        yield gossip
    for agent in made:
        agent.call("leave", force=True)
