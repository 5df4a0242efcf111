import json

import pytest

from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.records import LIFETIME, Announcement, Hashed, Insight, Manifest, Record

ALICE, MALLORY = Identity("alice", bytes(32)), Identity("alice", b"m" * 32)
LESSON = Insight("Déjà vu", "Café\r\nfirst\n")
NOW = 1_800_000_000
RECORD = Record.sign(ALICE, LESSON, NOW)


def test_reformatting_keeps_the_signature_and_the_id():
    again = json.dumps(json.loads(RECORD.write()), indent=4, sort_keys=True).replace("\n", "\r\n")
    assert Record.read(again).open(Insight) == Insight("déjà-vu", "Café\nfirst")
    assert Record.read(again).id == RECORD.id


@pytest.mark.parametrize(
    "change",
    [
        {"name": "bob"},
        {"issued": NOW + 1},
        {"key": MALLORY.key.hex()},
        {"body": RECORD.body | {"text": "other"}},
        {"body": RECORD.body | {"extra": "unsigned"}},
        {"body": RECORD.body | {"extra": 10**30}},
        {"body": {"a": json.loads("[" * 200 + "]" * 200)}},
        {"body": []},
        {"signature": ""},
        {"issued": "soon"},
    ],
)
def test_any_change_is_refused(change):
    with pytest.raises(Malformed):
        Record.read(json.dumps(json.loads(RECORD.write()) | change)).open(Insight)


def test_one_kind_cannot_pass_for_another():
    with pytest.raises(Malformed, match="no announcement"):
        RECORD.open(Announcement)
    with pytest.raises(Malformed, match="signature"):
        Record.read(RECORD.write().replace('"insight"', '"announcement"')).open(Announcement)


def test_a_field_given_twice_is_refused():
    with pytest.raises(Malformed, match="twice"):
        Record.read(RECORD.write().replace("{", '{"name": "decoy",', 1))


def test_neither_an_old_nor_a_postdated_record_is_fresh():
    times = NOW - 2 * 86400, NOW - 60, NOW + LIFETIME - 1, NOW + LIFETIME
    assert [RECORD.is_fresh(now) for now in times] == [False, True, True, False]


@pytest.mark.parametrize(
    "path", ["../x", "a/../../x", "/etc/x", "a//b", "", "..\\x", "a\n", ".Git/config", "skill.md"]
)
def test_a_manifest_names_only_files_of_its_own_folder(path):
    with pytest.raises(Malformed):
        Manifest("demo", dict.fromkeys(["SKILL.md", path], Hashed("0" * 64)))
