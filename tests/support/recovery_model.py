"""Restores, twins, wrong clocks and full disks, against the protocol alone, where seeds are cheap.

The log exchange, the rules of divergence and the task machine are the real ones. A disk is a few
dictionaries, and a link is a queue. `disasters.py` draws the same faults for whole supervisors.
`python -m tests.support.recovery_model FIRST LAST` runs a range of seeds.
"""

import sys
from collections import Counter, defaultdict, deque
from contextlib import suppress
from random import Random

from attrs import evolve

from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import Identity
from gossip.protocol.logs.divergence import Divergence, Inquiry, branches, claims
from gossip.protocol.logs.entries import PROFILE, RECEIPTS, Entry
from gossip.protocol.logs.exchange import Accepted, Carried, Exchange, Notes
from gossip.protocol.logs.heads import Heads
from gossip.protocol.logs.holdings import Holdings, fills_in
from gossip.protocol.logs.log import EVERYONE, START, Batch, Header, Log, next_epoch
from gossip.protocol.logs.quota import Quota
from gossip.protocol.logs.receipts import Receipt
from gossip.protocol.work import tasks
from gossip.protocol.work.tasks import Verb

from .simulator import GOSSIP, SharedBatch

PEOPLE = [Identity(name, digest(name.encode())) for name in ("ann", "bob", "cy")]
KEYS = [person.key for person in PEOPLE]
_DAY = 86400
_MOVES = {
    True: (Verb.PROGRESS, Verb.ASK, Verb.RESULT, Verb.RESULT, Verb.FAIL, Verb.INTERRUPT),
    False: (Verb.ANSWER, Verb.REVISE, Verb.APPROVE, Verb.CANCEL),
}


class Disk:
    """Every value in it is immutable, so a copy is cheap."""

    def __init__(self, **tables):
        for name in "batches", "events", "divergences", "receipts", "tasks":
            setattr(self, name, dict(tables.get(name, {})))

    def texts(self):
        return Counter(e.message.message_id for _, e in self.events.values() if e.kind == "msg")

    def copy(self):
        return Disk(**vars(self))


class Home:
    def __init__(self, sim, person, disk):
        self.sim, self.person, self.key, self.id = sim, person, person.key, person.key[:16]
        self.disk, self.skew, self.is_full, self.links = disk, 0, False, {}
        self.restart()

    def restart(self):
        self.unlink()
        lasts = [batches[-1] for batches in self.disk.batches.values()]
        self.heads = Heads((header.log, header.last, batch.mark) for header, batch in lasts)
        self.heads.floors = {log: d.claimed.epoch for log, d in self.disk.divergences.items()}
        self.exchange = Exchange(GOSSIP, self.heads, Quota([]), self._is_for, self._is_welcome)
        self.epochs, self.claimed, self.inquiry = {}, [], Inquiry()
        if (profile := self.log(subject=PROFILE)).id not in self.heads.logs:
            self.write(profile, "here")

    def unlink(self, *others):
        for other in others or [other for other, _ in self.links.values()]:
            for one, two in (self, other), (other, self):
                del one.links[two.id]
                one.exchange.handle_down(two.id, self.sim.now)
                one.exchange.poll_sends()

    def link(self, other):
        """A twin's link displaces the original's, as both have one node id."""
        for one, two in (self, other), (other, self):
            if two.id in one.links:
                one.unlink(one.links[two.id][0])
        for one, two in (self, other), (other, self):
            one.links[two.id] = two, deque()
            one.exchange.handle_up(two.id)
            one.exchange.handle_neighbour(two.id, True, self.sim.now)
        self.flush()
        other.flush()

    def log(self, recipient=EVERYONE, subject=""):
        return Log(GOSSIP, self.key, self.id, recipient, subject)

    def _is_for(self, log, node):
        return not log.recipient or log.recipient[:16] == node

    def _is_welcome(self, header, _):
        return header.log.recipient in (EVERYONE, self.key)

    def write(self, log, value):
        heads, wall = self.heads, 1.8e9 + self.sim.now + self.skew
        if not heads.is_open(log.id, self.epochs.get(log.id, -1)):
            chance = self.sim.random.getrandbits(32)
            self.epochs[log.id] = next_epoch(heads.latest_epoch(log.id), wall, chance)
        after, payload, mark = heads.at(log.id), codec.encode(value), heads.marks.get(log.id, b"")
        header = Header(log, after, self.epochs[log.id], 1, int(wall * 1000), digest(payload), mark)
        signed = Batch.sign(self.person, header, payload)
        if (furthest := self.exchange.furthest(log.id)) > after:
            self.claimed.append((log, furthest))
        self.store(
            [Accepted(header, Carried(SharedBatch(signed.signed, signed.signature, payload), 0))]
        )

    def store(self, accepted, is_late=False):
        disk, arrived = self.disk, []
        for item in accepted:
            header, batch = item.header, item.carried.batch
            log, kept = header.log, disk.batches.get(header.log.id, ())
            if is_late and log.node == self.id:
                disk.divergences[log.id] = self.divergence(log.id).doubt(header.after)
            elif (
                kept
                and not is_late
                and branches(header, head := kept[-1][0].last, kept[-1][1].mark)
            ):
                disk.divergences[log.id] = self.divergence(log.id).leave(
                    head, header, log.node == self.id
                )
            kept = (*(() if log.subject else kept), (header, batch))
            disk.batches[log.id] = tuple(sorted(kept, key=lambda pair: pair[0].last))
            if log.subject == RECEIPTS and log.recipient == self.key:
                self._file_receipts(log.author, codec.decode(list[Receipt], batch.payload))
            elif not log.subject:
                arrived += self._file(header, codec.decode(Entry, batch.payload), is_late)
        self.exchange.handle_stored([] if is_late else accepted, self.sim.now)
        for author, entry in arrived:
            with suppress(Refusal):
                task, leg = tasks.hear(disk.tasks.get(entry.task_id), author, entry, self.sim.now)
                self.record(task, leg)

    def record(self, task, leg):
        self.disk.tasks[task.id] = task
        if leg:
            self.write(self.log(task.peer), leg)

    def divergence(self, log):
        return self.disk.divergences.get(log, Divergence())

    def holdings(self, log):
        return Holdings([]).with_ends(header.last for header, _ in self.disk.batches[log])

    def _file(self, header, entry, is_late):
        log, first = header.log, entry.first or (header.epoch, header.after.number, 0)
        entry = evolve(entry, first=first)
        is_new = (key := (log, codec.encode(entry))) not in self.disk.events
        if is_new or (log.node == self.id and not is_late):
            self.disk.events[key] = header.last, entry
        is_leg = is_new and entry.kind == tasks.KIND and log.recipient == self.key
        return [(log.author, entry)] * is_leg

    def _file_receipts(self, reader, receipts):
        for receipt in (receipt for receipt in receipts if receipt.log in self.disk.batches):
            marks = {header.last: batch.mark for header, batch in self.disk.batches[receipt.log]}
            is_held = marks.get(receipt.stored) == receipt.mark
            is_direct = self.heads.is_direct(receipt.log)
            record = self.divergence(receipt.log).hear(receipt, is_held, is_direct)
            ours, theirs = self.holdings(receipt.log), receipt.holdings
            ats = [at for (log, _), (at, _) in self.disk.events.items() if log.id == receipt.log]
            for span in theirs.passed_over(ours):
                record = record.doubt(span.after) if any(map(span.holds, ats)) else record
            record = record if is_direct else record.compare(ours, theirs)
            self.disk.divergences[receipt.log] = record
            if is_held and not record.is_due:
                self.disk.receipts[receipt.log, reader] = receipt.stored

    def _send_receipts(self):
        heads = self.heads
        for author in (key for key in KEYS if key != self.key):
            owed = [
                Receipt(
                    id,
                    heads.at(id),
                    START,
                    [],
                    heads.marks[id],
                    self.divergence(id).left,
                    self.holdings(id),
                )
                for id, log in heads.logs.items()
                if log.author == author and not log.subject
            ]
            log = self.log(author, RECEIPTS)
            kept = self.disk.batches.get(log.id)
            if owed and (not kept or kept[-1][1].payload != codec.encode(owed)):
                self.write(log, owed)

    def _recover(self):
        disk = self.disk
        while self.claimed:
            log, position = self.claimed.pop()
            if log.subject != PROFILE:
                disk.divergences[log.id] = self.divergence(log.id).claim(position)
        for id, record in [(id, d) for id, d in disk.divergences.items() if d.is_due]:
            log, self.heads.floors[id] = self.heads.logs[id], record.claimed.epoch
            if log.subject:
                self.write(log, codec.decode(list[Receipt], disk.batches[id][-1][1].payload))
            readers = [log.recipient] if log.recipient else set(KEYS) - {self.key}
            confirmed = min(disk.receipts.get((id, reader), START) for reader in readers)
            for (its_log, _), (position, entry) in list(disk.events.items()):
                if its_log == log and position > record.start_of_repeat(confirmed):
                    self.write(log, entry)
                    self.sim.counts["sent again"] += 1
            disk.divergences[id] = self.divergence(id).settle(record.claimed)
        for id, record in disk.divergences.items():
            self.inquiry.handle_record(id, record, self.holdings(id), self.sim.now)
        if want := self.inquiry.poll_want(self.sim.now):
            for _, queue in self.links.values():
                queue.append(want)

    def hear(self, other, message):
        accepted = self.exchange.handle_message(other.id, message, self.sim.now)
        if accepted and not self.is_full:
            self.store(accepted)
        for late in self.exchange.poll_late():
            held = [header.last for header, _ in self.disk.batches.get(late.header.log.id, ())]
            before = max((at for at in held if at <= late.header.last), default=START)
            if not self.is_full and fills_in(late.header, before, START):
                self.store([late], is_late=True)
                self.sim.counts["came late"] += 1
        if isinstance(message, Notes):
            if message.complete:
                self.inquiry.handle_neighbour(self.sim.now)
            self.claimed += claims(message.heads, self.heads, self.id)
        self.flush()

    def tick(self):
        self.exchange.handle_timer(self.sim.now)
        if not self.is_full:
            self._recover()
            self._send_receipts()
        self.flush()

    def flush(self):
        forked = [log for log in self.exchange.poll_forks() if log.node == self.id]
        self.claimed += [(log, self.heads.at(log.id)) for log in forked]
        while read := self.exchange.poll_read():
            found = []
            for log, cursor in read.cursors:
                for header, batch in self.disk.batches[log]:
                    if header.last > cursor:
                        found.append((log, header.last, Carried(batch, 0, cursor)))
                        cursor = header.last
            self.exchange.handle_read(read, found)
        for send in self.exchange.poll_sends():
            self.links[send.node][1].append(send.message)


class Model:
    def __init__(self, seed):
        self.random, self.now, self.counts = Random(seed), 0.0, Counter()
        self.homes = [Home(self, person, Disk()) for person in PEOPLE]
        self.twins, self.accepted = [], {}
        self.backups = {home: home.disk.copy() for home in self.homes}

    def run(self, rounds, homes, share=1.0):
        """In each round, every link carries about that share of what is queued on it."""
        for _ in range(rounds):
            self.now += 1
            for home in homes:
                home.tick()
                for other, queue in list(home.links.values()):
                    while queue and self.random.random() < share:
                        other.hear(home, queue.popleft())

    def words(self):
        self.counts["texts"] += 1
        return Message(f"{self.counts['texts']}", Role.USER, [Part("words")])

    def say(self, home):
        said, to = self.words(), self.random.choice([EVERYONE, *(k for k in KEYS if k != home.key)])
        home.write(home.log(to), Entry("msg", said))
        self.accepted[said.message_id] = home.key, to

    def delegate(self, home):
        worker = self.random.choice([key for key in KEYS if key != home.key])
        home.record(*tasks.begin(self.random.randbytes(8).hex(), worker, self.words(), True))

    def move(self, home):
        if open := [task for task in home.disk.tasks.values() if not task.phase.final]:
            task = self.random.choice(open)
            self.act(home, task, self.random.choice(_MOVES[task.is_worker]))

    def act(self, home, task, verb):
        with suppress(Refusal):
            home.record(*tasks.act(task, verb, self.words(), self.now))

    def back_up(self, home):
        self.backups[home] = home.disk.copy()

    def restore(self, home):
        home.disk = self.backups[home].copy()
        self.reboot(home)

    def reboot(self, home):
        home.skew = self.random.choice([0, 0, 0, -_DAY, _DAY, 365 * _DAY])
        home.restart()

    def clone(self, home):
        self.twins.append(twin := Home(self, home.person, home.disk.copy()))
        self.back_up(twin)

    def fill_disk(self, home):
        home.is_full = True

    def cut(self, home):
        home.unlink()

    def connect(self, home):
        home.link(self.random.choice([h for h in self.homes + self.twins if h.id != home.id]))

    def play(self, steps):
        acts = [self.say, self.move, self.connect] * 5 + [self.delegate, self.back_up] * 2
        acts += [self.restore, self.restore, self.reboot, self.clone, self.fill_disk, self.cut]
        for _ in range(steps):
            act, home = self.random.choice(acts), self.random.choice(self.homes + self.twins)
            if home.is_full:  # it refuses this, and somebody then makes room
                home.is_full = False
            else:
                self.counts[act.__name__] += 1
                act(home)
                home.flush()
            self.run(self.random.randrange(3), self.homes + self.twins, self.random.random() + 0.3)

    def settle(self, homes):
        for home in self.homes + self.twins:
            home.is_full = False
            home.unlink()
        for at, home in enumerate(homes):
            home.link(homes[at - 1])
        self.run(25, homes)

    def check(self):
        """Each twin first gets a turn in its original's place, to deliver what it had accepted.

        A message must then be at its addressee if the disk of any other member still has it.
        """
        for twin in self.twins:
            self.settle([twin if home.id == twin.id else home for home in self.homes])
        self.settle(self.homes)
        for home in self.homes:
            heard = home.disk.texts()
            others = [each.disk.texts() for each in self.homes + self.twins if each.id != home.id]
            for text, (sender, to) in self.accepted.items():
                if sender != home.key and to in (EVERYONE, home.key):
                    is_due = any(text in texts for texts in others)
                    assert is_due <= heard[text] <= 1, f"{text} arrived {heard[text]} times"
                    self.counts["arrived" if heard[text] else "on no other disk"] += 1
        for verb in Verb.RESULT, Verb.APPROVE:
            for home in self.homes:
                for task in list(home.disk.tasks.values()):
                    self.act(home, task, verb)
            self.run(6, self.homes)
        phases = defaultdict(list)
        for task in (task for home in self.homes for task in home.disk.tasks.values()):
            phases[task.id].append(task.phase)
        for id, sides in phases.items():
            is_a_twins = len(sides) == 1 and any(id in twin.disk.tasks for twin in self.twins)
            if len(set(sides)) > 1 or not sides[0].final:
                assert is_a_twins, f"task {id} is {sides}"
                self.counts["tasks left with a twin"] += 1
        self.counts["tasks"] = len(phases)


def run(seed, steps=40):
    """Raises if something that was accepted is lost or repeated. Returns what happened."""
    model = Model(seed)
    model.play(steps)
    model.check()
    return model.counts


if __name__ == "__main__":
    totals = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            totals += run(seed)
        except AssertionError as error:
            totals["failed"] += 1
            print(f"seed {seed}: {error}")
    print(dict(totals))
    sys.exit(bool(totals["failed"]))
