import json

import pytest

from gossip.protocol.errors import Malformed
from gossip.protocol.work import review
from gossip.protocol.work.review import Finding

ONE = {"title": "Leak", "severity": "High", "confidence": "80%", "scenario": "open {a} twice"}
WHOLE = json.dumps({"findings": [ONE]})


@pytest.mark.parametrize(
    "reply",
    [
        WHOLE,
        f"Here it is [1]:\n```json\n{WHOLE}\n```\nNote that `x = []` and {{}} are fine.",
        f'You asked for {{"findings": []}}, so:\n{WHOLE}',
        json.dumps([ONE]),
    ],
)
def test_findings_are_read_among_prose_and_fences(reply):
    assert review.read(reply) == [Finding("Leak", "high", 0.8, "open {a} twice")]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("The default `x = []` is shared, which is a bug.", "no JSON list"),
        (WHOLE[:-1], "no JSON list"),
        ("[{" * 100_000, "no JSON list"),
        (json.dumps([ONE | {"severity": "dire"}]), "severity must be"),
        (json.dumps([ONE | {"confidence": "NaN"}]), "confidence must be"),
        (json.dumps([ONE | {"scenario": ""}]), "no scenario"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_never_taken_for_no_findings(reply, fault):
    with pytest.raises(Malformed, match=fault):
        review.read(reply)


def test_duplicates_merge_and_rank_by_severity_confidence_and_agreement():
    def found(title, severity="high", confidence=0.5, location=""):
        return Finding(title, severity, confidence, "so", location)

    merged = review.merge(
        {
            "a": [found("Alone"), found("Race in the cache"), found("Sure", confidence=0.9)],
            "b": [found("cache race", "low"), found("Off by one", "low", 1, "x.py:1")],
            "c": [found("Worst", "critical", 0.1), found("Off by one", "low", 1, "y.py:1")],
        }
    )
    assert [(finding.title, "".join(finding.reviewers)) for finding in merged] == [
        ("Worst", "c"),
        ("Sure", "a"),
        ("Race in the cache", "ab"),
        ("Alone", "a"),
        ("Off by one", "b"),
        ("Off by one", "c"),
    ]


def test_a_merge_hides_no_location_and_no_scenario():
    def found(scenario, location):
        return [Finding("SQL injection in the query builder", "high", 0.9, scenario, location)]

    reviews = {"a": found("login", "db.py:10"), "b": found("sort", "db.py:480")}
    first, second = review.merge(reviews | {"c": found("export", "db.py:10")})
    assert (first.location, second.location) == ("db.py:10", "db.py:480")
    assert "login" in first.scenario and "export" in first.scenario
