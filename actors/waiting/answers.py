"""Carrying out the person's answer. For a task or a run, it is given in its owner's name."""

import os

from gossip.actors.logs.membership import Enter, Membership
from gossip.actors.logs.topic import Publish, Topic
from gossip.actors.orchestrator import messages
from gossip.actors.orchestrator.actor import Orchestrator
from gossip.actors.scopes.scopes import Member
from gossip.actors.shared.board import BoardWriter, WritePost
from gossip.actors.tasks.tasks import Act, Tasks
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.control.answers.runs import DueView
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.entries import Entry
from gossip.protocol.shared.board import Post, PostKind
from gossip.protocol.shared.waiting import ANSWER, APPROVE, Answer
from gossip.protocol.work.proof import Verdict
from gossip.protocol.work.tasks import Verb


def _message(text: str) -> Message:
    return Message(os.urandom(8).hex(), Role.USER, [Part(text)] if text else [])


async def to_post(asker: Member, post: Post, answer: Answer, name: str) -> None:
    """A decision closes the post, and a message wakes its author, which a decision does not."""
    node = asker.node
    if not (person := next((m for m in node.members.values() if m.name == name), None)):
        if node.hash.terms.is_open or node.hash.terms.pair:
            raise Refusal(f"{name} is not in {node.name}; pass --as with an identity that is")
        person = await node.home.address(Membership).ask(Enter(node.hash, node.secret, name))
    decision = WritePost(PostKind.DECISION, _message(answer.text), post.id)
    await person.address(BoardWriter).ask(decision)
    if person is not asker:
        said = _message(f"The answer to your {post.kind.value} {post.id}:\n{answer.text}")
        await node.address(Topic).ask(Publish(person, asker.key, [Entry("msg", said)]))


async def to_task(owner: Member, id: str, answer: Answer, _: str) -> None:
    await owner.address(Tasks).ask(Act(id, Verb(answer.verb), _message(answer.text)))


async def to_subtask(owner: Member, run: str, due: DueView, answer: Answer, _: str) -> None:
    orchestrator = owner.need(Orchestrator)
    if answer.verb == ANSWER:
        await orchestrator.ask(messages.Answer(run, due["id"], answer.text))
        return
    verdict = Verdict(answer.verb == APPROVE, answer.text)
    if not (await orchestrator.ask(messages.Judge(run, due["id"], due["token"], verdict)))[
        "applied"
    ]:
        raise Refusal("that has changed since you looked; see `gossip waiting`")
