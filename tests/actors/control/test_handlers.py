from typing import get_args

import pytest

from gossip.actors.store.brain import Mode
from gossip.cli.host.tree import HANDLERS
from gossip.protocol.control.operations.board import PostKindName
from gossip.protocol.control.operations.brain import BrainMode
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.tasks import Move, ShowTask
from gossip.protocol.errors import Malformed, NotFound, NotJoined
from gossip.protocol.shared.board import PostKind
from gossip.protocol.work.tasks import MOVES, Verb
from tests.support.operations import DECLARED
from tests.support.world import Agent


def test_every_operation_has_a_handler_and_every_handler_an_operation():
    assert HANDLERS.find("unheard of") is None
    assert DECLARED.keys() == HANDLERS.loaded.keys()


@pytest.mark.parametrize(
    ("names", "kind"),
    [(Move, MOVES.keys() - {Verb.INTERRUPT}), (PostKindName, PostKind), (BrainMode, Mode)],
)
def test_a_choice_on_the_socket_names_the_members_of_its_enumeration(names, kind):
    assert set(get_args(names.__value__)) == {member.value for member in kind}


@pytest.mark.parametrize(
    "args",
    [
        {},
        {"id": 7},
        {"id": "a", "verb": "send"},
        {"id": "a", "verb": "fail", "colour": "red"},
        {"id": "a", "verb": "fail", "content": "text"},
    ],
)
async def test_wrong_arguments_are_malformed(world, args):
    [alice] = await world.gossip("alice")
    with pytest.raises(Malformed):
        await alice("task.act", **args)


async def test_a_refusal_keeps_its_kind_across_the_socket(world):
    [alice] = await world.gossip("alice")
    with alice.client() as client, pytest.raises(NotFound):
        await client.call(ShowTask(id="abcd"))
    with Agent(alice.home, "nobody").client() as client, pytest.raises(NotJoined):
        await client.call(SendMessages(messages=["hello"]))
