"""Runs of the simulator, each of which returns its figures. Tests run them small."""

import statistics

from tests.support.simulator import Simulator

YEAR = 365 * 86400.0


def formed(seed, count, loss=0.0):
    sim = Simulator(seed, loss)
    sim.grow(count, seconds=min(count / 10, 20))
    sim.until(sim.agreed)
    sim.run(10)
    return sim


def churn(seed, count, loss=0.1, rounds=40, authors=20):
    """Every half second: two messages, and crashes, sleeps and splits that end by themselves."""
    sim = formed(seed, count, loss)
    random, writers = sim.random, sim.nodes[-authors:]
    for node in random.sample(writers, 2):
        node.skew = random.choice([-YEAR, YEAR])
    faults = 0
    for round in range(rounds):
        if awake := [node for node in sim.awake if node in writers]:
            random.choice(awake).say(f"to all {round}")
            sender = random.choice(awake)
            sender.say(f"to one {round}", random.choice([n for n in sim.nodes if n is not sender]))
        for victim in random.sample(sim.awake, max(count // 400, 1) if len(sim.awake) > 2 else 0):
            fall, rise = random.choice([(victim.crash, victim.start), (victim.sleep, victim.wake)])
            fall()
            sim.at(sim.now + random.uniform(1, 30), rise)
            faults += 1
        if round == rounds // 2:
            sim.split(set(random.sample(sim.nodes, count // 3)))
            sim.at(sim.now + random.uniform(5, 20), sim.split, ())
        sim.run(0.5)
    sim.run(30)
    sim.until(sim.delivered)
    sim.until(sim.agreed)
    return {
        "faults": faults,
        "deliveries": sim.counts["deliveries"],
        "lost": sum(node.lost for node in sim.nodes),
        "forks": sum(len(node.forks) for node in sim.nodes),
        "most_neighbours": max(len(node.overlay.neighbours) for node in sim.nodes),
        "trace": sim.trace.hexdigest()[:16],
    }


def spread(seed, count, messages=100):
    """What a broadcast from a random sender costs, once every author has sent."""
    sim = formed(seed, count)
    for node in sim.nodes:
        node.say("first")
        sim.run(0.1)
    sim.until(sim.delivered)
    sim.run(2)
    sim.counts.clear()
    for node in sim.nodes:
        node.hops.update(dict.fromkeys(node.hops, 0))
    for number in range(messages):
        sim.random.choice(sim.nodes).say(f"message {number}")
        sim.run(0.25)
    sim.until(sim.delivered)
    sim.run(2)
    last = [max(node.hops[batch] for node in sim.nodes) for batch in sim.nodes[0].hops]
    deliveries = sim.counts["deliveries"]
    return {
        "redundant_copies": round(sim.counts["copies"] / deliveries - 1, 3),
        "notes_per_delivery": round(sim.counts["notes"] / deliveries, 2),
        "degree": round(statistics.mean(len(node.overlay.neighbours) for node in sim.nodes), 2),
        "hops_p95": sorted(filter(None, last))[int(0.95 * messages)],
    }


def calm(seed, count, apart=60):
    """An idle minute, then one crash, then a split in halves."""
    sim = formed(seed, count)
    sim.run(30)
    sim.counts.clear()
    sim.run(60)
    links = [len(node.wires) for node in sim.nodes]
    figures = {
        "links": round(statistics.mean(links), 2),
        "most_links": max(links),
        "idle_messages_and_dials": sim.counts["messages"] + sim.counts["dials"],
    }
    victim = sim.random.choice(sim.nodes)
    victim.crash()
    figures["crash_seen_s"] = sim.until(sim.agreed)
    sim.split(set(sim.random.sample(sim.nodes, count // 2)))
    sim.run(apart)
    sim.split(())
    return figures | {"healed_s": sim.until(sim.agreed)}
