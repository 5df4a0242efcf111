"""Secrets that their own shape gives away."""

import re
from collections.abc import Iterator
from itertools import pairwise

from detect_secrets.plugins import (
    aws,
    azure_storage_key,
    discord,
    github_token,
    gitlab_token,
    mailchimp,
    openai,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
    telegram_token,
    twilio,
)

from gossip.actors.redaction.spans import KEY, TOKEN, Span, matches
from gossip.protocol import pasted
from gossip.protocol.errors import Malformed

# Only their patterns are used. The plugins can also try a secret against its provider.
_PLUGINS = (
    aws.AWSKeyDetector(),
    azure_storage_key.AzureStorageKeyDetector(),
    discord.DiscordBotTokenDetector(),
    github_token.GitHubTokenDetector(),
    gitlab_token.GitLabTokenDetector(),
    mailchimp.MailchimpDetector(),
    openai.OpenAIDetector(),
    pypi_token.PypiTokenDetector(),
    sendgrid.SendGridDetector(),
    slack.SlackDetector(),
    square_oauth.SquareOAuthDetector(),
    stripe.StripeDetector(),
    telegram_token.TelegramBotTokenDetector(),
    twilio.TwilioKeyDetector(),
)
_PROVIDERS = [pattern for plugin in _PLUGINS for pattern in plugin.denylist]
_REST = re.compile(r"[\w-]*", re.ASCII)  # many tokens have outgrown their pattern's length
# Prefixes that the library does not know.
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
