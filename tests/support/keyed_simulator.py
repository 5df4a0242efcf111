"""The simulator with the real keyring, records and admission, for gossips that expel.

A greeting's exchange of records is taken as instant. An expelled node is hostile: it keeps its
links, learns whatever it can, and goes on writing.
"""

from gossip.protocol import codec
from gossip.protocol.cipher import digest
from gossip.protocol.keys.expulsion import Target, sign_expulsion
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.keyring import Chain, KeyRecords, Keyring
from gossip.protocol.keys.machines import Vouch
from gossip.protocol.keys.secret import Secret
from gossip.protocol.keys.spread import Spread
from gossip.protocol.logs import admission, exchange
from gossip.protocol.logs.entries import PROFILE, Profile
from gossip.protocol.logs.exchange import Accepted, Carried, Exchange
from gossip.protocol.logs.log import Batch, Header, next_epoch
from gossip.protocol.logs.quota import Quota
from tests.support.simulator import GOSSIP, Node, SharedBatch, Simulator

SECRET = Secret(bytes(32), bytes(32))
_SEALING_KEY = b"\x09" + bytes(31)


def machine(number):
    return Identity("", digest(b"machine %d" % number))


def keyring(number, entropy):
    """The machine numbered 0 is the founder."""
    return Keyring(SECRET, bytes.fromhex(machine(0).fingerprint), machine(number), entropy)


class KeyedNode(Node):
    def __init__(self, sim, number):
        super().__init__(sim, number)
        self.keys = keyring(number, sim.random.randbytes)

    def start(self, *contacts):
        self.spread = Spread(self.keys)
        super().start()
        self.exchange = Exchange(GOSSIP, self.heads, Quota([]), self._is_for, self._admit)
        for contact in contacts:
            self.find(contact.address)

    def expel(self, other):
        present = {each.key: each.node for each in self.keys.residents}
        logs = [(self.heads.logs[id].author, id, at) for id, at in self.heads.public().items()]
        target = Target(other.keys.machine.fingerprint, other.identity.key)
        self.enact(sign_expulsion(self.keys, target, present, logs, []))

    def enact(self, signed):
        self.step(self.learn, [signed], True)

    def learn(self, records, vouched):
        if self.keys.handle_chain(Chain(records), vouched):
            self._changed()

    def _changed(self):
        if merge := self.keys.sign_merge():
            self.keys.handle_chain(Chain([merge]), True)
        for node, message in [] if self.keys.is_expelled else self.spread.poll_sends():
            if message:
                self._send(node, message)
            else:
                self._close(self.wires[node])

    def _admit(self, header, batch):
        return self.keys.is_expelled or admission.admit(self.keys, header, batch)

    def _is_for(self, log, node):
        stands = admission.stands(self.keys, log, self.heads.at(log.id))
        return log.node == self.id or self.keys.is_expelled or stands

    def _write(self, log, text):
        entry = text.encode()
        if log.subject == PROFILE:
            vouch = Vouch.sign(self.keys.machine, log.id, "")
            entry = codec.encode(Profile(text, _SEALING_KEY, vouch=vouch))
        after, payload = self.heads.at(log.id), self.keys.seal(codec.encode([entry]), log.id)
        epoch = self.epochs.setdefault(log.id, next_epoch(after.epoch, self.wall, 0))
        mark = self.heads.marks.get(log.id, b"")
        header = Header(log, after, epoch, 1, int(self.wall * 1000), digest(payload), mark)
        signed = Batch.sign(self.identity, header, payload)
        batch = SharedBatch(signed.signed, signed.signature, payload)
        admission.admit(self.keys, header, batch)
        self.sim.sealed.append((self, self.keys.ownership.expelled, log, payload))
        self.step(self._store, [Accepted(header, Carried(batch, 0))])

    def _shake_hands(self, wire, address):
        other = wire.other(self)
        if wire.passes():
            for one, two in ((self, other), (other, self)):
                records = one.keys.ownership.beyond(set(two.keys.ownership.ids))
                two.step(two.learn, records, two.keys.has_node(one.id))
            proof = self.keys.proof(self.id, other.id)
            is_hostile = self.keys.is_expelled and other.keys.is_expelled
            if not is_hostile and (not proof or proof != other.keys.proof(self.id, other.id)):
                self.overlay.handle_dial_ended(address, None, self.now)
                self.sim.wires.pop(wire, None)
                return
            wire.shared = {*self.keys.ownership.ids} & {*other.keys.ownership.ids}
            wire.proved = self.keys.generation
        super()._shake_hands(wire, address)

    def adopt(self, wire):
        super().adopt(wire)
        if self in wire.open:
            self.spread.handle_up(wire.other(self).id, wire.shared, wire.proved)
            self._changed()

    def lose(self, wire):
        if self in wire.open:
            self.spread.handle_down(wire.other(self).id)
        super().lose(wire)

    def hear(self, wire, message):
        source = wire.other(self).id
        if not isinstance(message, KeyRecords | exchange.Batches):
            super().hear(wire, message)
        elif self in wire.open and isinstance(message, KeyRecords):
            if self.spread.handle_message(source, message):
                self._changed()
        elif self in wire.open:
            accepted = self.exchange.handle_message(source, message, self.now)
            for item in accepted:
                self._read_out(item)
            self._store(accepted)

    def _read_out(self, item):
        log, payload = item.header.log, item.carried.batch.payload
        self.lost += item.lost
        if log.author in self.keys.ownership.banned and not self.keys.is_expelled:
            self.sim.taken_late += not self.keys.is_before_cutoff(log.id, item.header.last)
        if not log.subject and self.keys.can_open(payload):
            [text] = codec.decode(list[bytes], self.keys.open(payload, log.id))
            self.heard[log].append(text.decode())


class KeyedSimulator(Simulator):
    def __init__(self, seed, **options):
        super().__init__(seed, **options)
        self.sealed = []  # each payload, with its author and whom that author knew to be expelled
        self.taken_late = 0

    def add(self, *contacts):
        node = KeyedNode(self, len(self.nodes))
        self.nodes.append(node)
        self.by_address[node.address] = self.by_key[node.identity.key] = node
        node.start(*contacts)
        return node
