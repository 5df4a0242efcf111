import time

import pytest

from gossip.actors.worker.harnesses.events import Failed
from gossip.actors.worker.harnesses.provider_errors import classify
from gossip.protocol.work.rest import Halt


@pytest.mark.parametrize(
    ("words", "halt", "wait"),
    [
        ("You have hit your ChatGPT usage limit. Try again in ~45 min.", Halt.USAGE_LIMIT, 2700),
        ("Your quota will reset after 1h2m3s.", Halt.USAGE_LIMIT, 3723),
        ('429: {"error": {"retryDelay": "600s"}}', Halt.RATE_LIMIT, 600),
        ("Rate limit reached. Please try again in 1.5s.", Halt.RATE_LIMIT, 1.5),
        ("API Error: 529 Overloaded", Halt.OVERLOAD, None),
        ("Not logged in · Please run /login", Halt.LOGIN, None),
        ("error sending request: connection closed before message completed", Halt.PROVIDER, None),
        ("Connection error.", Halt.PROVIDER, None),
    ],
)
def test_a_providers_refusal_is_known_by_its_words(words, halt, wait):
    limited = classify(words)
    assert limited.halt is halt
    assert limited.until == (wait and pytest.approx(time.time() + wait, abs=30))


@pytest.mark.parametrize(
    "words",
    [
        "400: the prompt is 500 tokens too long",
        "status 404: no such model",
        "error: unknown option",
    ],
)
def test_what_no_wait_would_mend_is_a_failure(words):
    assert classify(words) == Failed(words)
