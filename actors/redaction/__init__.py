"""Taking secrets and personal details out of text.

Importing this loads the detectors' libraries, which is slow: import it where it is used.
"""

from collections import Counter

from attrs import frozen

from gossip.actors.redaction import labelled, personal, shaped
from gossip.actors.redaction.spans import MARK, Span

_DETECTORS = (shaped.find, labelled.find, personal.find)
_PASSES = 3  # taking one thing out can leave another in plain view


@frozen
class Redacted:
    text: str
    found: Counter[str]  # by kind


def redact(text: str) -> Redacted:
    found: Counter[str] = Counter()
    for _ in range(_PASSES):
        if not (spans := _merged([span for find in _DETECTORS for span in find(text)])):
            break
        found.update(span.kind for span in spans)
        for start, end, kind in reversed(spans):
            text = f"{text[:start]}{MARK}{kind}]{text[end:]}"
    return Redacted(text, found)


def _merged(spans: list[Span]) -> list[Span]:
    """Spans that overlap become one, of the kind that starts first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged
