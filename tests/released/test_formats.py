"""The bytes of every wire and stored record are pinned in `formats.txt`."""

import attrs
import cbor2
import pytest

from gossip.protocol import codec, tags
from gossip.protocol.logs.exchange import Want
from gossip.protocol.work.record import RunRecord
from tests.released import formats


def _shown(pins):
    return [f"{name}: {cbor2.loads(bytes.fromhex(pin))}" for pin, name in pins]


def test_no_record_has_changed_its_bytes():
    """To add a field with a default, replace the record's line. Nothing else may change."""
    now = formats.encodings()
    assert not _shown(pair for pair in formats.pins().items() if pair[0] not in now)


def test_every_record_is_pinned():
    pinned = formats.pins()
    assert not _shown(pair for pair in formats.encodings().items() if pair[0] not in pinned)


def _copy(kind, name, rename=str):
    fields = {rename(f.name): attrs.field(type=f.type) for f in attrs.fields(kind)}
    return attrs.make_class(name, fields, frozen=True)


def test_renaming_a_message_class_changes_no_byte(monkeypatch):
    monkeypatch.setattr(tags, "_tags", {})
    renamed = tags.tagged("Want")(_copy(attrs.resolve_types(Want), "Renamed"))
    assert tags.encode(formats.sample(renamed)).hex() in formats.pins()


@pytest.mark.parametrize("field", ["", "crew", "goal"])
def test_renaming_a_stored_field_is_noticed(field):
    copy = _copy(attrs.resolve_types(RunRecord), "Head", lambda name: name + "_" * (name == field))
    assert (codec.encode(formats.sample(copy)).hex() in formats.pins()) == (not field)


def test_two_messages_cannot_share_a_tag():
    with pytest.raises(TypeError, match="two messages"):
        tags.tagged("Want")(object)
