import json

import pytest

from gossip.protocol import quick_json


def test_it_agrees_with_the_json_package():
    value = {"a": [1, -2.5, 1e300, None, True, float("inf")], "é\n\ud800": {"": (2**70, "\0😀")}}
    assert quick_json.dumps(value) == json.dumps(value, ensure_ascii=False)
    assert quick_json.dumps("alone") == '"alone"'
    document = f" \r\n{json.dumps(value)}\n"
    assert quick_json.loads(document) == json.loads(document)


@pytest.mark.parametrize("document", ["", "[", "[1 2]", '"a', "{} {}", "nul", '"\n"'])
def test_what_is_not_json_is_refused(document):
    with pytest.raises(ValueError):
        quick_json.loads(document)
