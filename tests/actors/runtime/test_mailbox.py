import pytest
from attrs import frozen
from trio.testing import wait_all_tasks_blocked

from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.mailbox import Mailbox, Overflow, Request
from gossip.actors.runtime.supervisor import Child, Supervisor
from gossip.protocol.errors import Refusal, Unavailable


@frozen(eq=False)
class Invert(Request):
    number: int


class Inverter(Actor):
    name = "inverter"

    async def handle(self, message):
        if message.number < 0:
            raise Refusal("no negatives")
        message.reply.give(1 / message.number)


async def test_a_request_fails_with_its_actor_and_the_address_survives(nursery):
    mailbox = Mailbox("inverter")
    supervisor = Supervisor("top", Child.of(Inverter, mailbox))
    nursery.start_soon(supervisor.run)
    with pytest.raises(Refusal, match="no negatives"):
        await mailbox.ask(Invert(-1))
    assert supervisor.health()[0].restarts == 0
    with pytest.raises(Unavailable):
        await mailbox.ask(Invert(0))
    assert await mailbox.ask(Invert(4)) == 0.25
    assert supervisor.health()[0].restarts == 1


async def test_a_full_mailbox_holds_its_senders_back_or_refuses_them(nursery):
    patient, strict = Mailbox("patient", 2), Mailbox("strict", 1, Overflow.REFUSE)

    async def flood():
        for number in range(3):
            await patient.tell(number)

    nursery.start_soon(flood)
    await wait_all_tasks_blocked()
    assert [await patient.receive(), await patient.receive()] == [[0, 1], [2]]
    await strict.tell(0)
    with pytest.raises(Unavailable, match="overloaded"):
        await strict.tell(1)


async def test_equal_news_is_queued_once():
    mailbox = Mailbox("news", 1)
    for news in "abab":
        mailbox.nudge(news)
    assert await mailbox.receive() == ["a", "b"]


async def test_a_closed_mailbox_refuses():
    mailbox = Mailbox("gone")
    mailbox.close()
    with pytest.raises(Unavailable, match="stopped"):
        await mailbox.ask(Invert(1))
