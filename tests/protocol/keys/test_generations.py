"""Records of ownership and the keys that follow from them, alone and in the simulator."""

import os
from itertools import permutations

import pytest

from gossip.protocol.errors import Malformed
from gossip.protocol.keys.keyring import Chain, KeyMissing
from gossip.protocol.keys.ownership import Removal
from tests.support.keyed_simulator import KeyedSimulator, keyring, machine


def rings(count):
    """Machines 0 and 1 are owners."""
    found = [keyring(number, os.urandom) for number in range(count)]
    tell(found, found[0].sign_naming(machine(1).fingerprint))
    return found


def tell(those, *records, vouched=False):
    for ring in those:
        ring.handle_chain(Chain(list(records)), vouched)


def expel(owner, gone, count):
    staying = {machine(n).key for n in range(count) if n != gone}
    return owner.sign_generation(staying, Removal((machine(gone).fingerprint,)))


def readers(those, sealed):
    return [n for n, ring in enumerate(those) if ring.can_open(sealed) and ring.open(sealed)]


def test_two_removals_at_once_both_hold_in_any_order_and_a_merge_ends_collusion():
    everyone = rings(5)
    records = expel(everyone[0], 2, 5), expel(everyone[1], 3, 5)
    for ring, order in zip(everyone, [*permutations(records)] * 3, strict=False):
        tell([ring], *order)
    assert readers(everyone, everyone[4].seal(b"both")) == [0, 1, 4]
    assert everyone[4].sign_merge() is None
    tell(everyone, everyone[0].sign_merge())
    everyone[2].handle_chain(everyone[3].chain, vouched=True)
    assert readers(everyone, everyone[4].seal(b"merged")) == [0, 1, 4]
    assert everyone[1].sign_merge() is None


def test_what_outruns_its_key_opens_later_and_the_latest_key_opens_the_past():
    owner, _, away, gone = rings(4)
    newcomer, past = keyring(9, os.urandom), [owner.seal(b"0")]
    for number in (3, 1):
        tell([owner], expel(owner, number, 3))
        past.append(owner.seal(b"%d" % number))
    with pytest.raises(KeyMissing):
        away.open(past[-1])
    tell([away, gone], *reversed(owner.chain.records))
    latest = {id: owner.chain.keys[id] for id in owner.generation}
    newcomer.handle_chain(Chain(owner.chain.records, latest), vouched=True)
    for ring in (away, newcomer):
        assert [ring.open(sealed) for sealed in past] == [b"0", b"3", b"1"]
    assert gone.is_out and [gone.can_open(sealed) for sealed in past] == [True, False, False]
    with pytest.raises(Malformed):
        away.open(past[-1][:-1] + bytes([past[-1][-1] ^ 1]))


def test_only_an_owner_signs_and_an_expelled_one_can_neither_expel_nor_name():
    lost, second, member, spare = rings(4)
    tell([member], expel(member, 3, 4), vouched=True)
    forged = bytearray(expel(second, 3, 4))
    forged[0] ^= 1
    tell([member], bytes(forged), b"", b"junk" * 40, vouched=True)
    assert not member.generation

    tell([second, member], expel(second, 0, 4))
    naming, revenge = lost.sign_naming(machine(3).fingerprint), expel(lost, 1, 4)
    tell([member], naming, revenge)
    assert member.ownership.expelled == {machine(0).fingerprint}
    tell([spare], naming)
    tell([member], naming, vouched=True)  # by a member that had not heard
    tell([member], expel(spare, 2, 4))
    assert member.ownership.owners == {machine(1).fingerprint} and not member.is_out


@pytest.mark.parametrize(
    ("count", "removals"), [(12, 4), pytest.param(100, 20, marks=pytest.mark.system)]
)
def test_removals_under_loss_and_splits_lose_nothing_and_leak_nothing(count, removals):
    sim = KeyedSimulator(seed=21, loss=0.1)
    nodes, random = sim.grow(count, 10), sim.random
    owners, removed = nodes[:2], random.sample(nodes[2:], removals)
    remaining = [node for node in nodes if node not in removed]
    for node in nodes:
        node.say("hello")
    sim.until(sim.delivered)
    owners[0].enact(owners[0].keys.sign_naming(owners[1].keys.machine.fingerprint))
    sim.until(lambda: owners[1].keys.is_owner)

    def chatter(seconds):
        for _ in range(seconds):
            for author in (random.choice(remaining), random.choice(removed)):
                author.say(f"at {sim.now}")
            sim.run(1)

    for round in range(removals // 2):
        if round % 2:  # the owners are on two sides
            sim.split({owners[1], *random.sample(nodes[2:], count // 2)})
        for owner, gone in zip(owners, removed[2 * round :], strict=False):
            owner.expel(gone)
            chatter(2)
        chatter(random.choice((1, 6)))
        sim.run(random.choice((0, 40)))  # some splits outlast their links
        sim.split(())
        chatter(2)

    def all_is_delivered():
        authors = {node.id for node in remaining}
        return all(
            node.heard[log] == said
            for log, said in sim.said.items()
            for node in remaining
            if log.node in authors - {node.id}
        )

    def all_agree():
        return len({node.keys.generation for node in remaining}) == 1

    sim.until(all_is_delivered, 600)
    sim.until(all_agree, 600)
    expelled = {node.keys.machine.fingerprint for node in removed}
    assert all(node.keys.ownership.expelled == expelled for node in remaining)
    assert not any(node.lost or node.keys.is_out for node in remaining) and not sim.taken_late

    tell([node.keys for node in removed], *owners[0].keys.chain.records, vouched=True)
    after = [
        (node, payload)
        for author, known, _, payload in sim.sealed
        for node in removed
        if author in remaining and node.keys.machine.fingerprint in known
    ]
    assert len(after) > removals and not any(node.keys.can_open(each) for node, each in after)
