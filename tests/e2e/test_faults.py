"""Ten supervisors on ten hosts, under loss, partitions and `kill -9`."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.documents import MergeDocument
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from gossip.protocol.control.operations.tasks import SendTask
from gossip.protocol.errors import Refusal
from tests.support.processes import PATIENCE

HOSTS, ROUNDS, SENDS = 10, 10, 30  # each host's, in each round
LOSS = 11  # at each end, so a fifth of the packets are lost
KINDS = ("broadcast", "msg", "task")


class Talker:
    def __init__(self, agent, seed):
        self.agent, self.random = agent, random.Random(seed)
        self.client = Client(str(agent.home), Caller(name=agent.name), WhenAbsent.REFUSE)
        self.numbers = iter(range(10**6))
        self.accepted, self.doubtful = defaultdict(list), set()  # by kind and addressee
        self.heard = defaultdict(list)  # by kind and sender

    def talk(self, names, round):
        """Ends once so many sends are accepted. One that met a kill may or may not have counted."""
        others, sent = [name for name in names if name != self.agent.name], 0
        while sent < SENDS:
            kind, to = self.random.choice(KINDS), self.random.choice(others)
            number = next(self.numbers)
            try:
                if kind == "task":
                    self.client.call(SendTask(peer=to, content={"text": str(number)}))
                else:
                    peer = to if kind == "msg" else None
                    self.client.call(SendMessages(peer=peer, messages=[str(number)]))
                patch = {self.agent.name: round, "latest": self.agent.name}
                if (sent := sent + 1) == SENDS // 2:
                    self.client.call(MergeDocument(name="state", patch=patch))
            except Refusal:
                self.doubtful.add(number)
                assert len(self.doubtful) <= 2 * ROUNDS
                self.client.close()
                self.agent.run("peers")
            else:
                for name in others if kind == "broadcast" else [to]:
                    self.accepted[kind, name].append(number)

    def hear(self, talkers):
        def due(talker, kind):
            return talker.accepted[kind, self.agent.name]

        def sure(talker, kind):
            return [n for n in self.heard[kind, talker.agent.name] if n not in talker.doubtful]

        streams = [(talker, kind) for talker in talkers for kind in KINDS]
        while any(len(sure(*stream)) < len(due(*stream)) for stream in streams):
            answer = self.client.call(ReadInbox(wait=PATIENCE, stream=True))
            assert not answer["timed_out"]
            for event in answer["events"]:
                assert event["kind"] != "gap"
                if event["kind"] in KINDS:
                    self.heard[event["kind"], event["from"]].append(int(event["text"]))
            self.client.call(ConfirmRead(loan=answer["loan"]))
        assert all(sure(*stream) == due(*stream) for stream in streams)
        assert all(numbers == sorted(set(numbers)) for numbers in self.heard.values())
        return sum(map(len, self.heard.values()))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.system
@pytest.mark.timeout(400)
def test_every_accepted_message_arrives_once_and_in_order(network, agents):
    chance, lan = random.Random(1), network.bridge()
    hosts = [network.host(lan) for _ in range(HOSTS)]
    members = [agents(f"agent{number}", prefix=host.prefix) for number, host in enumerate(hosts)]
    for member, host in zip(members, hosts, strict=True):
        member.configure(f'listen = "{host.ip}:4433"')
    hash = members[0].json("create", "faults")["hash"]
    for member in members[1:]:
        member.run("join", hash, "--peer", f"{hosts[0].ip}:4433")
    eventually(lambda: all(len(member.call("peers")["peers"]) == HOSTS - 1 for member in members))
    for host in hosts:
        host.lose(LOSS)

    def heal(cut_off):
        for host in cut_off:
            host.heal()
            host.lose(LOSS)

    talkers = [Talker(member, seed) for seed, member in enumerate(members)]
    names, cut_off = [member.name for member in members], []
    with ThreadPoolExecutor(HOSTS) as pool:
        for round in range(ROUNDS):
            if round % 2 == 0:
                heal(cut_off)
                cut_off = chance.sample(hosts, chance.randint(1, HOSTS // 2))
                rest = ", ".join(host.ip for host in hosts if host not in cut_off)
                for host in cut_off:
                    host.drop(f"ip saddr {{ {rest} }}")
                    host.drop(f"ip daddr {{ {rest} }}")
            talking = [pool.submit(talker.talk, names, round) for talker in talkers]
            victim = chance.choice(members)
            victim.kill()
            victim.run("peers")
            for future in talking:
                future.result()
        # The last partition lasts until its links have timed out.
        watcher = members[hosts.index(cut_off[0])]
        eventually(lambda: sum(p["online"] for p in watcher.call("peers")["peers"]) < len(cut_off))
        heal(cut_off)
        for talker in talkers:
            talker.client.close()
        deliveries = sum(pool.map(lambda talker: talker.hear(talkers), talkers))
    for talker in talkers:
        talker.client.close()
    assert deliveries > 3 * HOSTS * ROUNDS * SENDS

    def documents_agree():
        first, *others = (m.call("document.get", name="state")["document"] for m in members)
        return len(first) == HOSTS + 1 and all(other == first for other in others)

    eventually(documents_agree)
    print(f"{deliveries} deliveries")
