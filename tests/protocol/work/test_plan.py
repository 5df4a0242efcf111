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


BRIEF = 'Use http://x/*y*/, as in\n```json\n{"a": [1,]}\n```\nthen stop.'
JSON = f'{{"subtasks": [ // one\n{{"id": "a", "brief": {json.dumps(BRIEF)}, "attempts": 2.0,}},]}}'
TOML = f"# mine\n[[subtasks]]\nid = 'a'\nattempts = '2'\nbrief = '''\n{BRIEF}'''\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("body", [JSON, f"/* mine */ {JSON}", TOML])
@pytest.mark.parametrize(
    "frame",
    [
        "\ufeff%s",
        "```\n%s\n```",
        "# Plan\nHere it is {as asked}:\n\n```json\n%s\n```\nRun it:\n```sh\ngossip x\n```\n",
        "[Draft 2] follows.\n~~~~ TOML\n%s\n~~~~",
    ],
)
def test_a_plan_is_read_as_people_and_models_write_it(frame, body, newline):
    expected = plan.Plan((plan.Subtask("a", BRIEF, attempts=2),))
    assert plan.read((frame % body).replace("\n", newline)) == expected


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
        (of({"id": "a", "attempts": "2.5"}), "attempts must be a whole number"),
        (f"```\n{JSON}\n```\nor\n```\n{JSON}\n```", "2 code fences"),
        (f"Here it is:\n{JSON}", "put it in a code fence"),
        ('Here:\n```json\n{"goal": \u201ca\u201d}\n```', "line 3.*straight double quotes"),
        ('{"goal": "\\d+"}', "write a backslash twice"),
        (TOML + "oops\n", "valid TOML.*line"),
    ],
)
def test_a_fault_is_named(text, named):
    with pytest.raises(Malformed, match=named):
        checked(text)


def test_a_pasted_title_is_a_subject():
    [subtask] = plan.read(of({"id": "a", "title": "Port\xa0the\tlexer\n"})).subtasks
    assert subtask.subject == "Port the lexer"
