"""Secrets that their own shape gives away."""

import re
from collections.abc import Iterator
from itertools import pairwise

from gossip.actors.redaction.spans import KEY, TOKEN, Span, matches
from gossip.protocol import pasted
from gossip.protocol.errors import Malformed

# Each provider's published format. Those that are only a prefix are in `_PREFIXED`.
_PROVIDERS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}",  # an AWS key's id
        r"AccountKey=[A-Za-z0-9+/]{86}==",  # Azure Storage
        r"\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",  # a Discord bot
        r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-[\w-]{20}",  # GitLab
        r"GR1348941[\w-]{20}",  # a GitLab runner
        r"\b[a-z0-9]{32}-us\d{1,2}\b",  # Mailchimp
        r"pypi-AgE[\w-]{70}",
        r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
        r"https://hooks\.slack\.com/services/T\w+/B\w+/\w+",
        r"sq0csp-[\w-]{43}",  # Square
        r"(?<!\d)\d{8,10}:[\w-]{35}(?![\w-])",  # a Telegram bot
        r"gh[pousr]_[A-Za-z0-9]{36}",  # GitHub, even in the middle of a word
        r"(?:AC|SK)[a-f0-9]{32}",  # Twilio
    )
]
_REST = re.compile(r"[\w-]*", re.ASCII)  # many tokens have outgrown their pattern's length
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|AIza|ya29\.|GOCSPX-"
    r"|hf_|npm_|gsk_|xai-|pplx-|r8_|do[opr]_v1_|shp(?:at|ss|ca)_|hv[sb]\.|dckr_pat_|lin_api_|sbp_"
    r"|tskey-|xapp-|xox[a-z]-|glsa_|AGE-SECRET-KEY-)(?P<body>[\w-]{16,})",
    re.ASCII,
)
_JWT = re.compile(r"eyJ[\w=-]{8,2000}+(?:\.[\w=-]*+){1,3}\.[\w=-]*", re.ASCII)
# A block that was cut short ends where the text does.
_PRIVATE_KEY = re.compile(
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{4,5}"
    r"(?:.*?-{4,5} ?END [A-Z0-9 ]{0,50}-{4,5}|(?=.{0,200}?[A-Za-z0-9+/]{20}).*)",
    re.DOTALL,
)
_OURS = re.compile(r"(?<![a-z0-9])[a-z2-7]{40,}", re.IGNORECASE)
_BLOB = re.compile(r"gossip:blob/[0-9a-f/]+#[0-9a-f]+")
_WORD = re.compile(r"[A-Za-z0-9+/_-]{24,}={0,2}")
_CHECKSUM = re.compile(r"sha\d{1,3}-")
_CHANGES = 0.3  # of class between neighbours, but for a capital that starts a word; random is 0.45


def find(text: str) -> Iterator[Span]:
    for pattern, kind in ((_PRIVATE_KEY, KEY), (_JWT, TOKEN), (_BLOB, KEY)):
        yield from matches(pattern, text, kind)
    for match in (match for pattern in _PROVIDERS for match in pattern.finditer(text)):
        rest = _REST.match(text, match.end())
        yield Span(match.start(), rest.end() if rest else match.end(), TOKEN)
    for match in _PREFIXED.finditer(text):
        if re.search("[0-9A-Z]", match["body"]) or match["body"].isalnum():
            yield Span(*match.span(), TOKEN)
    yield from (Span(*m.span(), KEY) for m in _OURS.finditer(text) if _admits(m[0]))
    yield from (Span(*m.span(), TOKEN) for m in _WORD.finditer(text) if _is_random(m[0]))


def _admits(word: str) -> bool:
    """Whether it is a gossip's hash, an invite or the like, going by its checksum."""
    try:
        return bool(pasted.read(word, "word"))
    except Malformed:
        return False


def _is_random(word: str) -> bool:
    """Hex is never taken for random: it is nearly always a hash or an id."""
    classes = [(c.isupper(), c.islower()) for c in word if c.isalnum()]
    least = min(classes.count((True, False)), classes.count((False, True)))
    changes = sum(a != b and not (a[0] and b[1]) for a, b in pairwise(classes))
    is_mixed = least > len(classes) / 5 and any(map(str.isdigit, word))
    return is_mixed and changes > _CHANGES * len(classes) and not _CHECKSUM.match(word)
