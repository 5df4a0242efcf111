"""Model-labelled cases for redaction. `python -m tests.support.leaks` prints the scores.

A case is a text with a hole, and the secret that fills it; with no secret it must come back
unchanged. Secrets are made here at run time, so that no scanner finds one in the repository.
"""

import base64
import json
import random
import string
import uuid

_random = random.Random(9)
ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
UPPER, URLSAFE, BASE64 = string.ascii_uppercase + "234567", ALNUM + "-_", ALNUM + "+/"
HOLE, _RUN = "§", 6


def noise(length, alphabet=ALNUM):
    return "".join(_random.choices(alphabet, k=length))


def token(prefix, length, alphabet=ALNUM):
    return prefix + noise(length, alphabet)


def digits(length):
    return noise(length, string.digits)


def an_id():
    return str(uuid.UUID(int=_random.getrandbits(128), version=4))


def phrase(*words):
    return "".join(words)


def jwt(**claims):
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, claims or {"sub": "7"})]
    encoded = [base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, noise(43, URLSAFE)])


def key_lines(separator="\n"):
    return separator.join(noise(64, BASE64) for _ in range(4))


def pem(label, separator="\n", end=True):
    """A block with a hole for its body."""
    rule = "-" * 5
    lines = [f"{rule}BEGIN {label}{rule}", HOLE, *[f"{rule}END {label}{rule}"] * end]
    return separator.join(lines)


def card(prefix, groups=(4, 4, 4, 4), separator=""):
    body = prefix + digits(sum(groups) - len(prefix) - 1)
    total = sum(sum(divmod(int(d) * (2 - at % 2), 10)) for at, d in enumerate(reversed(body)))
    rest = iter(body + str(-total % 10))
    return separator.join("".join(next(rest) for _ in range(size)) for size in groups)


def email(local, domain):
    return f"{local}@{domain}"


def survives(template, secret, redacted):
    """Whether any six characters in a row of the secret are left, other than by coincidence."""
    runs = {secret[at : at + _RUN] for at in range(max(1, len(secret) - _RUN + 1))}
    return any(run in redacted for run in runs if run not in template)


def score(secrets, harmless, redact):
    """The secrets that were missed, and the harmless texts that were changed."""
    missed = [
        template
        for template, secret in secrets
        if survives(template, secret, redact(template.replace(HOLE, secret)))
    ]
    return missed, [text for text in harmless if redact(text) != text]


if __name__ == "__main__":
    from gossip.actors.redaction import redact
    from tests.support import leaks_held_out, leaks_tuning

    for cases in (leaks_tuning, leaks_held_out):
        missed, changed = score(cases.SECRETS, cases.HARMLESS, lambda text: redact(text).text)
        print(
            f"{cases.__name__}: caught {len(cases.SECRETS) - len(missed)} of {len(cases.SECRETS)}, "
            f"changed {len(changed)} of {len(cases.HARMLESS)} harmless"
        )
        for label, texts in (("missed", missed), ("changed", changed)):
            print(*(f"  {label}: {text!r}\n" for text in texts), sep="", end="")
