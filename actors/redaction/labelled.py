"""Secrets that only what stands before them gives away: a key, a flag, a header or a phrase."""

import re
from collections.abc import Iterator

from gossip.actors.redaction.spans import KEY, MARK, PASSWORD, TOKEN, Span

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{2,80}+)"
_QUOTE = r"(?:\\{0,3}[\"'])?"  # JSON inside JSON has its quotes escaped
_LABELS = [
    re.compile(pattern)
    for pattern in (
        rf"{_NAME}{_QUOTE}\]?(?:: ?\w+ (?==))?[ \t]*(?:=>|:=|[:=](?![=:]))(?:\s*(?=[\"'])|[ \t]*)",
        r"(?<!\S)--(?P<name>[\w-]{2,40}) +(?!-)",
        r"<(?P<name>[\w.-]{2,40})>",
        rf"\bname{_QUOTE}: ?{_QUOTE}(?P<name>\w{{2,80}}){_QUOTE},?\s+{_QUOTE}value{_QUOTE}: ?",
    )
]
# In a sentence, what follows is as likely to be the next word.
_PHRASE = re.compile(
    r"\b(?P<name>pass(?:word|phrase|code)|secret|token|(?:api|access|secret) key|identified by)"
    r"(?: (?:for|of|on|to) [^\n.,:]{1,40}?(?= is|:))?(?: (?:is|was|to|now))*:? +",
    re.IGNORECASE,
)
_STATES = r"\w+(?:ed|ing|ble|al)|wrong|(?:in)?(?:correct|valid|secure)|empty|blank|strong|\w*known"
# Places where nothing but a credential stands.
_SLOTS = [
    (re.compile(pattern), kind)
    for pattern, kind in (
        (r"://[^\s:/@]{0,200}:([^\s/]{1,200})@", PASSWORD),
        (r"(?i)\bauthorization\W{1,6}(?:bearer|basic|token|bot|apikey) +([^\s\"'\\]+)", TOKEN),
        (r"\b[Bb]earer +(?=[\w.~+/-]{0,200}\d)([\w.~+/=-]{12,})", TOKEN),
        (r"(?i)\bcookie: *([\w.-]+=[^\r\n\"']+)", TOKEN),
        (r"\b(?:mysql\w*|mariadb)\b[^\n|;&]{0,200}? -p(\S+)", PASSWORD),
        (r"\b(?:sshpass|(?:docker|podman) login[^\n|;&]{0,200}?) -p ?('[^']+'|\S+)", PASSWORD),
        (rf"(?i)\bpassword is:? (?!(?:{_STATES})\b)([a-z]{{5,40}})(?=[.,;!]?(?:\n|\Z))", PASSWORD),
        (r"\bredis-cli\b[^\n|;&]{0,200}? -a (\S+)", PASSWORD),
        (r"\bcurl\b[^\n|;&]{0,300}? (?:-u|--user) ?[\"']?[^\s:]*:([^\s\"']+)", PASSWORD),
    )
]
_VALUE = re.compile(
    r"(?P<quote>\\{0,3}[\"'`])(?P<quoted>(?:\\.|[^\\\n]){0,4000}?)(?P=quote)"
    r"|[\"'`]?(?P<bare>(?:(?![&;,][\w ]{1,30}=|</|\\[n\"])[^\s\"'`]){1,4000})"
)
_KINDS = [
    (re.compile(rf"(?:{pattern})(?: \d+)?$"), kind)
    for pattern, kind in (
        (r"pass ?(?:word|wd|phrase|code)|\b(?:pass|pwd|pw)|identified by", PASSWORD),
        (
            r"secret|\b(?:api|access|secret|private|signing|encryption|master|account|license|app"
            r"|auth|subscription) ?key(?: base| data)?",
            KEY,
        ),
        (r"token|\b(?:auth|authorization|credentials?|sig|signature|sessionid)", TOKEN),
    )
]
_STAND_IN = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Z_][A-Z_0-9]*|\$[a-z_]+|\{\{.*|\{\w*\}|<[^>]*>?|%\(?\w*\)?s|[*x.…]+|\W{0,3}"
    r"|(?i:null|none|nil|true|false|yes|no|undefined|str|string|bytes|int|required|optional)"
)
_CODE = re.compile(
    r"[A-Za-z_][A-Za-z_.]*[(\[<].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|(?:~|\.{0,2})/[a-z./_-]+"
)
_VARIABLE = re.compile(
    r"(?i:[a-z_]+_(?:password|secret|token|key))|Secret[A-Z][a-z]+|[Tt]est[A-Z_]\w+"
)


def find(text: str) -> Iterator[Span]:
    for pattern in (*_LABELS, _PHRASE):
        for label in pattern.finditer(text):
            if (kind := _kind(label["name"])) and (value := _VALUE.match(text, label.end())):
                if (value["bare"] or "").rstrip(",)") != label["name"]:  # as in f(token=token)
                    yield from _secret(value, kind, in_prose=pattern is _PHRASE)
    for pattern, kind in _SLOTS:
        for match in pattern.finditer(text):
            if not _stands_in(match[1].strip("\"'")):
                yield Span(*match.span(1), kind)


def _kind(name: str) -> str | None:
    """What a name says that it holds. Its last word decides: `token_type` holds no token."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z0-9])", " ", name).lower()
    return next((kind for pattern, kind in _KINDS if pattern.search(words)), None)


def _stands_in(value: str) -> bool:
    return value.startswith(MARK) or bool(_STAND_IN.fullmatch(value))


def _secret(match: re.Match[str], kind: str, in_prose: bool) -> Iterator[Span]:
    group = "bare" if match["bare"] else "quoted"
    value = match["bare"].rstrip(".,;:)}]") if match["bare"] else match["quoted"]
    if _stands_in(value):
        return
    if match["bare"]:
        is_word = re.fullmatch(r"[^\W\d]?[^\W\dA-Z]*(?:[-'/][^\W\d]+)*[!?]?", value)
        if _CODE.fullmatch(value) or _VARIABLE.fullmatch(value) or (in_prose and is_word):
            return
    if len(value) >= (6 if kind == TOKEN or in_prose else 3):
        yield Span(match.start(group), match.start(group) + len(value), kind)
