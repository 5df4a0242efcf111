import json

import pytest

from gossip.protocol.errors import Malformed
from gossip.protocol.work import plan


def checked(text):
    subtasks = plan.read(text).subtasks
    return plan.chain_lengths({subtask.id: subtask for subtask in subtasks})


def of(*subtasks):
    return json.dumps({"subtasks": [{"brief": "do", **subtask} for subtask in subtasks]})


def test_json_and_toml_give_one_plan():
    toml = 'git = true\n[[subtasks]]\nid = "a"\nbrief = "do"\nattempts = 2\n'
    loose = {"git": True, "subtasks": [{"id": "a", "brief": "do", "attempts": 2, "check": None}]}
    expected = plan.Plan((plan.Subtask("a", "do", attempts=2),), git=True)
    assert plan.read(toml) == plan.read(f"\r\n {json.dumps(loose)}") == expected


def test_a_chain_of_any_length_is_measured():
    chain = [{"id": str(n), "after": [str(n - 1)] if n else []} for n in range(10_000)]
    lengths = checked(of(*chain))
    assert (lengths["0"], lengths["9999"]) == (10_000, 1)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (of({"id": "a", "critera": "x"}), "unknown key 'critera'; did you mean 'criteria'"),
        (of({"id": "lexer"}, {"id": "b", "after": ["lexr"]}), "'lexr'; did you mean 'lexer'"),
        (
            of({"id": "root"}, {"id": "a", "after": ["b", "root"]}, {"id": "b", "after": ["a"]}),
            "cycle: a -> b -> a",
        ),
        (of({"id": "a"}, {"id": "a"}), "two subtasks have the id 'a'"),
        (of({"id": "a", "brief": " "}), "'a' has no brief"),
        (of({}), "subtask 1 has no id"),
        (of({"id": "a", "after": "b"}), "after must be a list"),
        (of({"id": "a", "attempts": True}), "attempts must be a whole number"),
        (of({"id": "a", "attempts": 0}), "attempts must be from 1"),
        (of({"id": "a\nb"}), "one line"),
        (of({"id": "a", "title": "two\nlines"}), "a title is one line"),
        (of({"id": "a", "timeout": "1h"}), "timeout must be a number"),
        (of({"id": "a", "timeout": float("nan")}), "timeout must be a number of seconds"),
        (of({"id": "a", "may_change": ["../x"]}), "give a path inside the repository"),
        ('{"copy": ["/etc"], "subtasks": [{"id": "a", "brief": "b"}]}', "copy has '/etc'"),
        ('{"setup": "a\\u0000"}', "a setup cannot hold a NUL"),
        ('{"subtask": []}', "did you mean 'subtasks'"),
        ('{"goal": "a", "goal": "b"}', "'goal' is given twice"),
        ('{"subtasks": [}', "not valid JSON.*line 1"),
        ("", "no subtasks"),
    ],
)
def test_a_fault_is_named(text, named):
    with pytest.raises(Malformed, match=named):
        checked(text)
