from gossip.protocol.logs import quota
from gossip.protocol.logs.log import Log
from gossip.protocol.logs.quota import Quota


def register(author, subject):
    return Log(bytes(16), author.to_bytes(32), bytes(16), subject=str(subject))


def test_one_key_cannot_use_up_the_logs():
    full = Quota((register(1, number), 10) for number in range(quota.MAX_LOGS_PER_KEY))
    assert "one key" in full.objection(register(1, "more"), 10)
    assert full.objection(register(1, 0), 10) is None
    assert full.objection(register(2, "more"), 10) is None


def test_many_keys_cannot_keep_a_newcomers_profile_out():
    each = quota.MAX_REGISTER_BYTES_PER_KEY
    full = Quota((register(key, "big"), each) for key in range(quota.MAX_REGISTER_BYTES // each))
    assert "one key" in full.objection(register(1, "other"), 2000)
    assert "this gossip" in full.objection(register(99, "big"), 2000)
    assert full.objection(register(99, "profile"), 300) is None
    full.count(register(1, "big"), 10)
    assert full.objection(register(99, "big"), 2000) is None
