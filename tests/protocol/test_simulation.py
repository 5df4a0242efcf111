"""The quick set. `python -m tests.benchmarks.scale RUN --nodes N --seed S` replays any of it."""

import json
import os
import subprocess
import sys

import pytest

from gossip.protocol.mesh.overlay import LEASE, MAX_NEIGHBOURS
from gossip.protocol.mesh.topology import Adjacencies, Adjacency
from tests.support.scenarios import YEAR, calm, churn, formed, spread


@pytest.mark.parametrize(("seed", "count"), [(1, 3), (2, 6), (3, 9), (4, 12), (5, 24)])
def test_every_message_arrives_once_and_in_order_through_loss_and_churn(seed, count):
    figures = churn(seed, count)
    assert figures["deliveries"] >= 30 * count and figures["faults"]
    assert figures["lost"] == figures["forks"] == 0
    assert figures["most_neighbours"] <= MAX_NEIGHBOURS


def test_a_seed_replays_in_another_process():
    command = [sys.executable, "-m", "tests.benchmarks.scale", "churn", "--nodes=10", "--seed=7"]
    replayed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert json.loads(replayed) == churn(7, 10)
    assert json.loads(replayed)["trace"] != churn(8, 10)["trace"]


@pytest.mark.parametrize("count", [8, 40])
def test_an_idle_gossip_is_silent_sees_a_crash_and_heals(count):
    figures = calm(1, count)
    assert figures["idle_messages_and_dials"] == 0
    assert 5 <= figures["links"] <= figures["most_links"] == MAX_NEIGHBOURS
    assert figures["crash_seen_s"] <= 15 and figures["healed_s"] <= 10


@pytest.mark.parametrize("count", [20, pytest.param(100, marks=pytest.mark.system)])
def test_a_broadcast_takes_few_hops_and_few_copies(count):
    figures = spread(1, count, messages=count)
    assert figures["redundant_copies"] < 0.2 and figures["hops_p95"] <= 7
    assert figures["notes_per_delivery"] < figures["degree"]


def test_a_link_for_direct_mail_closes_and_nobody_else_sees_the_mail():
    sim = formed(1, 20)
    sender = sim.nodes[0]
    far = next(node for node in sim.nodes[1:] if node.id not in sender.wires)
    sender.say("private", far)
    assert sim.until(sim.delivered) <= 1 and far.id in sender.wires
    sim.run(LEASE + 1)
    assert far.id not in sender.wires
    assert [node for node in sim.nodes if node.stored[next(iter(sim.said)).id]] == [sender, far]


@pytest.mark.parametrize("seed", range(4))
def test_a_neighbour_whose_clock_leapt_causes_no_gap(seed):
    sim = formed(seed, 4)
    author, leapt, _, absent = sim.nodes
    absent.crash()
    for number in range(3):
        author.say(str(number))
    sim.run(1)
    author.crash()
    leapt.skew = YEAR
    leapt.expire()
    absent.start()
    sim.until(sim.delivered)
    assert absent.lost == 0


def test_a_node_outbids_a_forged_entry():
    sim = formed(1, 12)
    forger, victim = sim.nodes[:2]
    lie = Adjacencies([Adjacency(victim.id, 2**62 - 1, (), ())])
    for wire in forger.wires.values():
        wire.post(to := wire.other(forger), to.hear, lie)
    sim.run(2)
    assert sim.agreed() and 2**32 < victim.overlay.topology.entries[victim.id].version < 2**40


@pytest.mark.parametrize("goes_on", [False, True])
def test_two_batches_for_one_position_are_caught(goes_on):
    sim = formed(1, 3)
    author, left, right = sim.nodes
    author.say("first")
    sim.run(1)
    [(header, _, _)] = author.stored[next(iter(sim.said)).id]
    sim.split({right})
    sim.run(15)
    author.say("yes")
    sim.run(1)
    author.crash()
    author.stored[header.log.id].pop()
    sim.split({left})
    author.start()
    author.epochs[header.log.id] = header.epoch
    for text in ["no", "more"][: 1 + goes_on]:
        author.say(text)
    sim.run(15)
    assert not left.forks and not right.forks
    author.crash()
    sim.split(())
    sim.run(15)
    assert left.forks == [header.log]
