"""A review's findings: what is asked for, how replies are read, and how they are merged."""

import re
from collections.abc import Mapping

from attrs import evolve, frozen

from gossip.protocol.errors import Malformed
from gossip.protocol.work.replies import json_in

SEVERITIES = ("critical", "high", "medium", "low")  # worst first
MAX_FINDINGS = 50  # from one reviewer
_MAX_TEXT = 2000
_SEVERITY_WORDS = frozendict(
    {"blocker": "critical", "major": "high", "moderate": "medium", "minor": "low"}
)
_SEVERITY_WORDS |= {"info": "low", "nit": "low"}
_CONFIDENCE_WORDS = frozendict({"certain": 1.0, "high": 0.9, "medium": 0.6, "low": 0.3})
_FILLER = frozenset(
    re.findall(r"\w+", "a an and are be by can for in is it of on the to when with")
)
_ALIKE = 0.7  # of two titles' words, the share in both. It is a guess.
_ALIKE_IN_ONE_PLACE = 0.4

FORMAT = """\
Reply with one JSON object, with an empty list if you find nothing:
{"findings": [{"title": "the defect, in a line", "severity": "critical|high|medium|low", \
"confidence": 0.0 to 1.0, "scenario": "concrete inputs or events, and what then goes wrong", \
"location": "file:line or section, if any"}]}"""

BRIEF = f"""\
You are a red-team reviewer. Find the ways in which the material below fails. Change nothing.
Report only defects for which you can give a concrete failure scenario.
{FORMAT}

The material:"""


@frozen
class Finding:
    title: str
    severity: str
    confidence: float
    scenario: str
    location: str = ""
    reviewers: tuple[str, ...] = ()


def read(reply: str) -> list[Finding]:
    """The findings in a reply. What is wrong with one that has none is said for its author."""
    values = json_in(reply)
    lists = [v["findings"] for v in values if isinstance(v, dict) and "findings" in v]
    # A bare `[]` among prose is more likely quoted code than a clean bill of health.
    is_bare = re.fullmatch(r"\s*(```\w*)?\s*\[\s*\]\s*(```)?\s*", reply[:200])
    lists += [v for v in values if isinstance(v, list) and (v or is_bare)]
    if not lists or not isinstance(lists[0], list):
        raise Malformed("the reply holds no JSON list of findings")
    found = [_finding(item, number) for number, item in enumerate(lists[0], 1)]
    if len(found) > MAX_FINDINGS:
        raise Malformed(f"the reply has over {MAX_FINDINGS} findings; keep the worst")
    return found


def merge(reviews: Mapping[str, list[Finding]]) -> list[Finding]:
    """One list, ranked by severity, then confidence, then how many reviewers found each."""
    everything = [evolve(f, reviewers=(name,)) for name, found in reviews.items() for f in found]
    merged: list[tuple[Finding, frozenset[str]]] = []
    for finding in sorted(everything, key=_rank):
        words = frozenset(re.findall(r"\w+", finding.title.casefold())) - _FILLER
        for at, (kept, kept_words) in enumerate(merged):
            if _are_one(kept, kept_words, finding, words):
                kept = evolve(
                    kept,
                    confidence=max(kept.confidence, finding.confidence),
                    location=kept.location or finding.location,
                    scenario=_both(kept, finding),
                    reviewers=tuple(sorted({*kept.reviewers, *finding.reviewers})),
                )
                merged[at] = kept, kept_words
                break
        else:
            merged.append((finding, words))
    return sorted((finding for finding, _ in merged), key=_rank)


def _rank(finding: Finding) -> tuple[int, float, int]:
    return SEVERITIES.index(finding.severity), -finding.confidence, -len(finding.reviewers)


def _are_one(a: Finding, a_words: frozenset[str], b: Finding, b_words: frozenset[str]) -> bool:
    if b.reviewers[0] in a.reviewers:  # a reviewer that lists two things means two
        return (a.title, a.scenario, a.location) == (b.title, b.scenario, b.location)
    alike = len(a_words & b_words) / (len(a_words | b_words) or 1)
    if not a.location or not b.location:
        return alike >= _ALIKE
    return a.location == b.location and alike >= _ALIKE_IN_ONE_PLACE


def _both(kept: Finding, other: Finding) -> str:
    """Titles that are alike may still be of two defects, so no reviewer's account is dropped."""
    if other.scenario in kept.scenario:
        return kept.scenario
    return f"{kept.scenario}\nAlso, from {other.reviewers[0]}: {other.title}: {other.scenario}"


def _finding(item: object, number: int) -> Finding:
    if not isinstance(item, dict):
        raise Malformed(f"finding {number} is not an object")
    table = {key.casefold(): value for key, value in item.items()}

    def text(*keys: str) -> str:
        found = next((table[key] for key in keys if isinstance(table.get(key), str)), "")
        return found.strip()[:_MAX_TEXT].encode(errors="replace").decode()

    severity = _SEVERITY_WORDS.get(word := text("severity").casefold(), word)
    if severity not in SEVERITIES:
        raise Malformed(f"finding {number}: severity must be one of {', '.join(SEVERITIES)}")
    if not (scenario := text("scenario", "failure_scenario", "failure")):
        raise Malformed(f"finding {number} has no scenario")
    title = text("title", "summary", "finding") or scenario
    confidence = _confidence(table.get("confidence"), number)
    return Finding(title, severity, confidence, scenario, text("location", "file"))


def _confidence(given: object, number: int) -> float:
    word = str(given).strip().casefold()
    try:
        value = _CONFIDENCE_WORDS.get(word) or float(word.removesuffix("%"))
    except ValueError:
        value = -1
    if not 0 <= value <= 100:
        raise Malformed(f"finding {number}: confidence must be a number from 0 to 1")
    return value / 100 if value > 1 or word.endswith("%") else value
